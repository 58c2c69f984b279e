package serve

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"pluralrm/cmd/internal/scoring"
	"pluralrm/data"
	"pluralrm/internal/fault"
	"pluralrm/model"
)

// A query is the server's settings with a request's own over them.
type query struct {
	scoring.Options
	groupColumn, annotatorColumn string
	audienceColumn               string // the one of them that applies
	keep                         []string
	top                          int
	standardize, unitsChosen     bool
}

var (
	rewardParameters = []string{"by", "unfamiliar", "group", "mix", "weights", "on-bad-row", "standardize"}
	scoreParameters  = slices.Concat(rewardParameters, []string{"group-column", "annotator-column", "keep"})
	rankParameters   = slices.Concat(scoreParameters, []string{"top"})
)

// parseQuery reads the parameters, which are named and spelled as the flags are.
// One that is not known is refused: ignoring it would serve another reward.
func (s *Server) parseQuery(r *http.Request, known []string) (query, error) {
	q := query{Options: s.config.Scoring, groupColumn: s.config.GroupColumn, annotatorColumn: s.config.AnnotatorColumn, standardize: s.config.Standardize, unitsChosen: s.config.UnitsChosen}
	values, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return q, fault.Badf("the query cannot be read: %w", err)
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if !slices.Contains(known, name) {
			return q, fault.Badf("%q is not a parameter of %s, which has %s", name, r.Pattern, strings.Join(known, ", "))
		}
		if len(values[name]) > 1 && name != "mix" && name != "keep" {
			return q, fault.Badf("%s is given twice; keep one", name)
		}
		if err := q.set(name, strings.Join(values[name], ",")); err != nil {
			return q, fmt.Errorf("%s: %w", name, err)
		}
	}
	if q.audienceColumn, err = q.AudienceColumn(q.groupColumn, q.annotatorColumn); err != nil {
		return q, err
	}
	if values.Has("group") || values.Has("mix") {
		q.Audience, err = scoring.ParseAudience(values.Get("group"), values["mix"])
	}
	return q, err
}

func (q *query) set(name, value string) (err error) {
	switch name {
	case "by":
		q.Rule, err = model.ParseRule(value)
	case "weights":
		q.Weights, err = scoring.ParseWeights([]string{value})
	case "unfamiliar":
		q.Unfamiliar, err = scoring.ParseUnfamiliar(value)
	case "on-bad-row":
		if q.ErrorColumn = value == "null"; !q.ErrorColumn && value != "stop" {
			return fault.Badf("%q is neither stop nor null", value)
		}
	case "standardize":
		q.unitsChosen = true
		if q.standardize, err = strconv.ParseBool(value); err != nil {
			return fault.Badf("%q is neither true nor false", value)
		}
	case "group-column":
		q.groupColumn = value
	case "annotator-column":
		q.annotatorColumn = value
	case "keep":
		q.keep = slices.DeleteFunc(strings.Split(value, ","), func(name string) bool { return name == "" })
	case "top":
		if q.top, err = strconv.Atoi(value); err != nil || q.top < 1 {
			return fault.Badf("%q is not a whole number from 1 up", value)
		}
	}
	return err
}

// readOptions says how to read a request's rows.
func (s *Server) readOptions(q query, rows []byte) data.Options {
	opts := data.Options{
		Stdin: data.Buffer("the request", rows), Columns: s.config.Columns, Fallback: s.config.Fallback, CheckMetadata: s.config.CheckEmbedding,
		Keep: q.keep, KeepBadRows: q.ErrorColumn, EveryRow: q.annotatorColumn != "",
	}
	if q.audienceColumn != "" {
		opts.Labels = []string{q.audienceColumn}
	}
	return opts
}
