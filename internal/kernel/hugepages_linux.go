package kernel

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

const hugePage = 2 << 20

// preferHugePages asks for huge pages behind a large buffer. A step sweeps far
// more small pages than the CPU can keep translations for.
func preferHugePages(buf []float32) { advise(buf, unix.MADV_HUGEPAGE) }

// populate asks for a large buffer's pages now, which changes none of its values.
func populate(buf []float32) { advise(buf, unix.MADV_POPULATE_WRITE) }

func advise(buf []float32, advice int) {
	if 4*len(buf) < hugePage {
		return
	}
	bytes := unsafe.Slice((*byte)(unsafe.Pointer(&buf[0])), 4*len(buf))
	skip := -uintptr(unsafe.Pointer(&buf[0])) % uintptr(os.Getpagesize())
	_ = unix.Madvise(bytes[skip:], advice) // only a hint
}
