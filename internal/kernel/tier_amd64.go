//go:build !purego

package kernel

import "golang.org/x/sys/cpu"

func vectorTiers() []*tier {
	var tiers []*tier
	if cpu.X86.HasAVX2 && cpu.X86.HasFMA {
		tiers = append(tiers, &avx2)
	}
	if cpu.X86.HasAVX512F && cpu.X86.HasAVX512DQ {
		if cpu.X86.HasAVX512BF16 {
			avx512.half = &avx512bf16
		}
		tiers = append(tiers, &avx512)
	}
	return tiers
}
