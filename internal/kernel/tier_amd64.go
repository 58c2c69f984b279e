//go:build !purego

package kernel

import "golang.org/x/sys/cpu"

func vectorTiers() []*tier {
	var tiers []*tier
	if cpu.X86.HasAVX2 && cpu.X86.HasFMA {
		tiers = append(tiers, &avx2)
	}
	return tiers
}
