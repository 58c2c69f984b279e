package kernel

func vectorTiers() []*tier { return nil }
