package head

import "pluralrm/internal/kernel"

// HasBF16 reports whether the kernels multiply in bf16 on this CPU.
func HasBF16() bool {
	_, ok := any(&kernel.Weights{}).(interface{ UseBF16() })
	return ok
}

// UseBF16 makes the products with w round their operands to bf16.
func UseBF16(w *kernel.Weights) { any(w).(interface{ UseBF16() }).UseBF16() }
