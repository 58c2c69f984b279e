package stats

import (
	"math"
	"math/rand/v2"
	"slices"
)

// Clusters numbers the distinct keys of n observations from zero, in order of
// first appearance, and returns each observation's number.
func Clusters[K comparable](n int, key func(i int) K) []int {
	numbers := map[K]int{}
	cluster := make([]int, n)
	for i := range cluster {
		k := key(i)
		number, ok := numbers[k]
		if !ok {
			number = len(numbers)
			numbers[k] = number
		}
		cluster[i] = number
	}
	return cluster
}

// Members returns the observations of each cluster that Clusters numbered.
func Members(cluster []int) (members [][]int) {
	for i, c := range cluster {
		if c == len(members) {
			members = append(members, nil)
		}
		members[c] = append(members[c], i)
	}
	return members
}

// Interval is the 95% percentile interval of s when whole clusters are drawn
// with replacement, expanded as a t interval is where they are few (Hesterberg
// 2015). It is a function of its arguments alone, and NaN with fewer than five
// clusters or when most draws leave s undefined.
func Interval(s Statistic, cluster []int) (low, high float64) {
	cluster = Clusters(len(cluster), func(i int) int { return cluster[i] })
	clusters := 0
	for _, c := range cluster {
		clusters = max(clusters, c+1)
	}
	if clusters < 5 {
		return math.NaN(), math.NaN()
	}
	draws := min(1000, max(200, 1_000_000/len(cluster)))
	random := rand.New(rand.NewPCG(1, 2))
	count, weight := make([]float64, clusters), make([]float64, len(cluster))
	var values []float64
	for range draws {
		resample(count, random)
		for i, c := range cluster {
			weight[i] = count[c]
		}
		if v := s(weight); !math.IsNaN(v) && !math.IsInf(v, 0) {
			values = append(values, v)
		}
	}
	if len(values) < draws/2 {
		return math.NaN(), math.NaN()
	}
	n := float64(clusters)
	tail := NormalCDF(math.Sqrt(n/(n-1)) * StudentQuantile(0.025, n-1))
	// The k-th of the draws estimates the quantile k/(draws+1).
	tail = max(0, (tail*float64(len(values)+1)-1)/float64(len(values)-1))
	return Quantile(values, tail), Quantile(values, 1-tail)
}

// resample sets how often each cluster is drawn. From very many it takes a random
// half twice: that has the same variance, for one random bit a cluster.
func resample(count []float64, random *rand.Rand) {
	const many = 4000
	if len(count) < many {
		clear(count)
		for range count {
			count[random.IntN(len(count))]++
		}
		return
	}
	for some := range slices.Chunk(count, 64) {
		bits := random.Uint64()
		for c := range some {
			some[c], bits = [2]float64{0, 2}[bits&1], bits>>1
		}
	}
}

// Wilson is the 95% score interval of a share of n independent trials.
func Wilson(share, n float64) (low, high float64) {
	const z = 1.959964
	centre, half := share+z*z/(2*n), z*math.Sqrt(share*(1-share)/n+z*z/(4*n*n))
	return max(0, (centre-half)/(1+z*z/n)), min(1, (centre+half)/(1+z*z/n))
}
