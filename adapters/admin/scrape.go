package admin

import (
	"crypto/sha256"
	"fmt"
	"strconv"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"
)

// scrape collects the samples of one request for metrics.
type scrape struct {
	descs   map[string]*prometheus.Desc
	samples []prometheus.Metric
}

func (s *scrape) Describe(chan<- *prometheus.Desc) {}

func (s *scrape) Collect(out chan<- prometheus.Metric) {
	for _, sample := range s.samples {
		out <- sample
	}
}

// labels is name, value, name, value.
type labels []string

func (s *scrape) add(kind prometheus.ValueType, metric, help string, value float64, with labels) {
	var keys, values []string
	for i := 0; i < len(with); i += 2 {
		keys, values = append(keys, with[i]), append(values, with[i+1])
	}
	if s.descs[metric] == nil {
		s.descs[metric] = prometheus.NewDesc("weir_"+metric, help, keys, nil)
	}
	s.samples = append(s.samples, prometheus.MustNewConstMetric(s.descs[metric], kind, value, values...))
}

func (s *scrape) gauge(metric, help string, value float64, with ...string) {
	s.add(prometheus.GaugeValue, metric, help, value, with)
}

func (s *scrape) counter(metric, help string, value int64, with ...string) {
	s.add(prometheus.CounterValue, metric+"_total", help, float64(value), with)
}

// otherLabel stands for all the streams or groups that have no series of their own.
const otherLabel = "(other)"

// label turns any name into short UTF-8. Different names get different labels.
func label(text string) string {
	switch {
	case len(text) > longestLabel:
		return fmt.Sprintf("%.40q...%.8x", text, sha256.Sum256([]byte(text)))
	case text == "" || text == otherLabel || text[0] == '"' || !utf8.ValidString(text):
		return strconv.Quote(text)
	}
	return text
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
