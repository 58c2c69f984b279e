package data

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"pluralrm/internal/fault"
	"pluralrm/internal/seq"
)

// votesText prints each vote as its sides' text around >, = or <, with its annotator and the size of its ranking.
func votesText(s *Set) string {
	return strings.Join(seq.Map(s.Votes(), func(v Vote) string {
		return strings.TrimSuffix(fmt.Sprintf("%s%c%s/%s/%d", s.Response(v.A), "<=>"[int(2*v.Share)], s.Response(v.B), v.Annotator, v.Pairs), "/0")
	}), " ")
}

// A readCase wants ratings, votes or a refusal.
type readCase struct {
	data, side, ratings, votes, refusal string
	opts                                Options
}

func runReadCases(t *testing.T, cases map[string]readCase) {
	t.Helper()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			inFolder(t, files{"data": c.data, "side": c.side})
			c.opts.NoEmbeddings = true
			s, err := Load(t.Context(), []string{"data"}, c.opts)
			switch {
			case c.refusal != "" && (!fault.IsBad(err) || !strings.Contains(err.Error(), c.refusal)), c.refusal == "" && err != nil:
				t.Errorf("got %v, want %q", err, c.refusal)
			case c.ratings != "" && ratingsText(s) != c.ratings:
				t.Errorf("got %s, want %s", ratingsText(s), c.ratings)
			case c.votes != "" && votesText(s) != c.votes:
				t.Errorf("got %s, want %s", votesText(s), c.votes)
			}
		})
	}
}

func TestHeadersFollowFromStructure(t *testing.T) {
	all, key := []string{"*"}, mapping{"id": "1", "score": "3"}
	runReadCases(t, map[string]readCase{
		"our names in a sentence":   {data: "q;a\nHi;\"give the id and score of a prompt\"\nHo;\"no id or score\"\n", ratings: "0= 1="},
		"our names in a row":        {data: "left\tright\nx\ty\nprompt\tresponse\nz\tw\n", ratings: "0= 1= 2="},
		"a title as wide":           {data: "Wave 2, final\nid,score\na,1\n", ratings: "a=1"},
		"a block above":             {data: "Project,Tea\nOwner,Ann\n\nid,score\na,1\n", ratings: "a=1"},
		"numbers first":             {data: "x\tu\t4\nx\tv\t5\n", refusal: "--header none"},
		"words first":               {data: "x,u,good\nx,v,bad\ny,u,good\n", refusal: "--header none"},
		"a gap first":               {data: "NA;2\n1;3\n2;2\n", opts: Options{ScoreColumns: all}, refusal: "--header none"},
		"none":                      {data: "x\tu\t4\nx\tv\t5\n", opts: Options{Header: NoHeader, Columns: key}, ratings: "x=4,5"},
		"an unnamed column":         {data: "k,who,stars,,notes\na,u,1,x,y\na,v,2,x,y\n", ratings: "0= 1="},
		"as pandas numbers them":    {data: ",0,1\n0,4,5\n1,3,3\n", opts: Options{ScoreColumns: []string{"?"}, Columns: mapping{"annotator": "@column"}}, ratings: "0=4/0,5/1 1=3/0,3/1"},
		"numbered annotators":       {data: "k,101,102\n" + strings.Repeat("a,1,2\nb,3,3\n", 5), opts: Options{ScoreColumns: []string{"10?"}}},
		"a line":                    {data: "made,2024\n101,102\n3,4\n", opts: Options{Header: 2, ScoreColumns: all}, ratings: "0=3/101,4/102"},
		"no such line":              {data: "id,score\na,1\n", opts: Options{Header: 9}, refusal: "no row starts on that line"},
		"none, for a side file":     {data: "id\nx\n", side: "x,u,4\n", opts: Options{Header: NoHeader, Columns: key, Ratings: "side"}, ratings: "x=4"},
		"the header again, as text": {data: "prompt,response\na,b\nprompt,response\n", refusal: "--header 1"},
		"that, settled":             {data: "prompt,response\na,b\nprompt,response\n", opts: Options{Header: 1}, ratings: "0= 1="},
		"empty rows":                {data: "r1\tr2\n\t\n1\t2\n\n\t\n3\t\n\t\n", opts: Options{ScoreColumns: all}, ratings: "0= 1=1/r1,2/r2 2= 3=3/r1"},
		"an empty last row":         {data: "score\n1\n\"\"\n", side: "embedding\n[1]\n[2]\n", opts: Options{Embeddings: []string{"side"}}, ratings: "0=1 1="},
		"cut short":                 {data: "id,score,group\na,1,x\nb,2", refusal: "cut short"},
	})
}

func TestEveryFlagIsUsed(t *testing.T) {
	const pairs = "chosen,rejected,pick\nx,y,2\n"
	runReadCases(t, map[string]readCase{
		"a map without winners": {data: pairs, opts: Options{WinnerMap: mapping{"2": "b"}}, refusal: "--winner-map has no effect"},
		"a mistyped winner":     {data: pairs, opts: Options{Columns: mapping{"winner": "pcik"}}, refusal: `no column "pcik"`},
		"winners without pairs": {data: "response,pick\nx,a\n", opts: Options{Columns: mapping{"winner": "pick"}}, refusal: "the rows are no pairs"},
		"sides without a file":  {data: "l,r\nx,y\n", opts: Options{Columns: mapping{"a": "l", "b": "r"}}, refusal: "--column chosen=A"},
		"scores of a pair":      {data: pairs, opts: Options{Columns: mapping{"score": "pick"}}, refusal: "its scores cannot be read"},
		"a score map for votes": {data: pairs, opts: Options{ScoreMap: map[string]float64{"2": 0}}, refusal: "--score-map has no effect"},
		"two sources":           {data: "s,r1\n1,2\n", opts: Options{Columns: mapping{"score": "s"}, ScoreColumns: []string{"r?"}}, refusal: "keep one"},
		"a split":               {data: pairs, opts: Options{Split: "test"}, refusal: "--split test has no effect"},
		"a header of JSON":      {data: `{"score":1}`, opts: Options{Header: 1}, refusal: "--header has no effect"},
		"a time":                {data: pairs, opts: Options{Columns: mapping{"time": "pick"}}, refusal: "--repeats last"},
		"a list":                {data: pairs, opts: Options{Explode: []string{"turns"}}, refusal: "--explode turns"},
		"ranks":                 {data: pairs, opts: Options{Columns: mapping{"ranks": "pick"}}, refusal: "--column responses="},
	})
}

func TestRepeatsAndMissing(t *testing.T) {
	const twice = "id,annotator,score,at\na,u,1,2024-03-02T10:00:00Z\na,v,5,2024-03-01T10:00:00Z\na,u,2,2024-03-02T11:00:00+02:00\n"
	runReadCases(t, map[string]readCase{
		"refused":                {data: twice, refusal: `"u" rated "a" 2 times`},
		"keep":                   {data: twice, opts: Options{Repeats: "keep"}, ratings: "a=1/u,5/v,2/u"},
		"mean":                   {data: twice, opts: Options{Repeats: "mean"}, ratings: "a=5/v,1.5/u"},
		"last":                   {data: twice, opts: Options{Repeats: "last"}, ratings: "a=5/v,2/u"},
		"last by time":           {data: twice, opts: Options{Repeats: "last", Columns: mapping{"time": "at"}}, ratings: "a=1/u,5/v"},
		"a doubtful date":        {data: "id,annotator,score,at\na,u,1,01/02/2024\n", opts: Options{Repeats: "last", Columns: mapping{"time": "at"}}, refusal: "2024-01-31"},
		"times in records":       {data: `{"scores":[{"score":1,"annotator":"u","t":9},{"score":2,"annotator":"u","t":3}]}`, opts: Options{Repeats: "last", Columns: mapping{"time": "t"}}, ratings: "0=1/u"},
		"a twentieth stays":      {data: "id,annotator,score\n0,u,1\n" + strings.Join(seq.Of(19, func(i int) string { return fmt.Sprint(i, ",u,1\n") }), "")},
		"the last vote":          {data: "chosen,rejected,annotator\nx,y,u\ny,x,u\n", opts: Options{Repeats: "last"}, votes: "y>x/u"},
		"rows without their key": {data: "response,annotator,score\nx,u,1\nx,v,2\ny,u,3\ny,v,3\n", refusal: "--column id=response"},
		"those rows, kept apart": {data: "response,annotator,score\nx,u,1\nx,v,2\ny,u,3\ny,v,3\n", opts: Options{Repeats: "keep"}, ratings: "0=1/u 1=2/v 2=3/u 3=3/v"},
		"missing groups":         {data: `{"scores":[1,2],"groups":["-99","US"]}`, opts: Options{Missing: []string{"-99"}}, ratings: "0=1,2//US"},
		"a row of two responses": {
			data: "output_a,output_b,grade_a,grade_b\nx,y,1,2\n", opts: Options{ScoreColumns: []string{"grade_?"}}, refusal: "--column responses=output_a+output_b",
		},
	})
	inFolder(t, files{"data": "id,annotator,score\na,u,1\na,v,2\na,w,2\na,x,3\n", "side": "annotator,sex\nu,Male\nv,male\nw,Male\nx,EXPIRED\n"})
	s, _ := mustLoad(t, Options{NoEmbeddings: true, Annotators: "side", Traits: true, Missing: []string{"expired"}}, "data")
	if got := fmt.Sprintf("%q", s.Traits()[0].Values); got != `["Male" "Male" "Male" ""]` {
		t.Errorf("the traits are %s", got)
	}
}

func TestSeveralResponsesInARow(t *testing.T) {
	const nested = `{"id":"q","outs":[{"text":"x","marks":[{"by":"u","v":1},{"by":"w","v":2}]},{"text":"y","marks":[{"by":"u","v":3}]}]}`
	wide, best := mapping{"responses": "out_*", "best": "pick"}, mapping{"responses": "outs", "best": "pick"}
	runReadCases(t, map[string]readCase{
		"records": {data: nested, opts: Options{Explode: []string{"outs"}, Columns: mapping{"response": "outs.text", "scores": "outs.marks[].v"}}, ratings: "q/1=1,2 q/2=3"},
		"lists within lists": {
			data: nested, opts: Options{Explode: []string{"outs", "outs.marks"}, Columns: mapping{"response": "outs.text", "score": "outs.marks.v", "annotator": "outs.marks.by"}}, ratings: "q/1=1/u,2/w q/2=3/u",
		},
		"parallel lists in CSV": {data: "outs,marks\n\"['x','y']\",\"[[1,2],[3]]\"\n[],[]\n", opts: Options{Explode: []string{"outs", "marks"}, Columns: mapping{"response": "outs", "scores": "marks"}}, ratings: "0=1,2 1=3"},
		"ratings of one item":   {data: `[{"response":"x","m":[{"v":1},{"v":2}]},{"response":"y","m":[{"v":3}]}]`, opts: Options{Explode: []string{"m"}, Columns: mapping{"score": "m.v"}}, ratings: "0=1,2 1=3"},
		"a deep wrapper":        {data: `{"out":{"rows":[{"k":"a","s":[1]},{"k":"b","s":[2]}]}}`, opts: Options{Explode: []string{"out.rows"}, Columns: mapping{"id": "out.rows.k", "scores": "out.rows.s"}}, ratings: "a=1 b=2"},
		"picked elements":       {data: nested, opts: Options{Explode: []string{"outs"}, Where: []string{"outs.text=y"}, Columns: mapping{"response": "outs.text", "scores": "outs.marks[].v"}}, ratings: "q/2=3"},
		"unequal lists":         {data: `{"x":[1,2],"y":[1]}`, opts: Options{Explode: []string{"x", "y"}}, refusal: "must be parallel"},

		"ties and gaps": {data: `{"prompt":"p","responses":["x","y","z","w"],"ranks":[2,1,2,null]}`, votes: "x<y//3 x=z//3 y>z//3"},
		"shuffled for each person": {
			data: "id,annotator,out_a,out_b,at_b,at_a\nq,u,x,y,2,1\nq,v,y,x,2,1\nq,w,z,x,1,2\n", opts: Options{Columns: mapping{"responses": "out_?", "ranks": "at_?"}},
			votes: "x>y/u/1 y>x/v/1 z<x/w/1", ratings: "q/1= q/2= q/1/2=",
		},
		"an order of names":   {data: "out_a,out_b,out_c,order\nx,y,z,C>A=B\n", opts: Options{Columns: mapping{"responses": "out_*", "ranks": "order"}}, votes: "x=y//3 x<z//3 y<z//3"},
		"several rankings":    {data: `{"prompt":"p","o":["x","y"],"r":[{"by":"u","at":[1,2]},{"by":"v","at":[2,1]}]}`, opts: Options{Explode: []string{"r"}, Columns: mapping{"responses": "o", "ranks": "r.at", "annotator": "r.by"}}, votes: "x>y/u/1 x<y/v/1"},
		"too few ranks":       {data: `{"responses":["x","y","z"],"ranks":[1,2]}`, refusal: "2 values for 3 responses"},
		"best by name":        {data: "out_l,out_m,out_r,pick\nx,y,z,out_m\ns,t,,L\nv,w,,tie\nq,r,,\n", opts: Options{Columns: wide}, votes: "x<y//2 y>z//2 s>t//1 v=w//1"},
		"best from 0":         {data: "outs,pick\n\"['x','y','z']\",1\n\"['s','t']\",0\n", opts: Options{Columns: best}, votes: "x<y//2 y>z//2 s>t//1"},
		"best from 1":         {data: "outs,pick\n\"['x','y','z']\",1\n\"['s','t']\",2\n", opts: Options{Columns: best}, votes: "x>y//2 x>z//2 s<t//1"},
		"best as numbered":    {data: "out_1,out_2,out_3,pick\nx,y,z,2\n", opts: Options{Columns: wide}, votes: "x<y//2 y>z//2"},
		"best from either":    {data: "outs,pick\n\"['x','y','z']\",1\n", opts: Options{Columns: best}, refusal: "from 0 or from 1"},
		"best from the scale": {data: "outs,pick\n\"['x','y','z']\",1\n", opts: Options{Columns: best, Scale: [2]float64{1, 3}}, votes: "x>y//2 x>z//2"},

		"a column of words for each voter": {data: "chosen,rejected,ann,bo\nx,y,b,tie\ns,t,,a\n", opts: Options{Columns: mapping{"winner": "ann+bo"}}, votes: "x<y/ann x=y/bo s>t/bo"},
		"a column of codes for each voter": {data: "chosen,rejected,v1,v2\nx,y,0,1\n", opts: Options{Columns: mapping{"winner": "v1+v2"}, WinnerMap: mapping{"0": "a", "1": "b"}}, votes: "x>y/v1 x<y/v2"},
		"those codes, unexplained":         {data: "chosen,rejected,rater1,rater2\nx,y,0,1\n", opts: Options{Columns: mapping{"winner": "rater?"}}, refusal: "--winner-map"},
		"two lists of ratings": {
			data: `{"p":[{"s":1,"w":"u"},{"s":4,"w":"x"}],"q":[{"s":2,"w":"v"}]}` + "\n" + `{"q":[{"s":3,"w":"v"}]}`,
			opts: Options{Columns: mapping{"scores": "p[].s+q[].s", "annotators": "p[].w+q[].w"}, Where: []string{"annotator!=x"}}, ratings: "0=1/u,2/v 1=3/v",
		},
	})
}

func TestRankedResponsesKeepTheirEmbeddings(t *testing.T) {
	inFolder(t, files{"data": `{"prompt":"p","responses":["x","y"],"ranks":[2,1],"embedding":[[1,2],[3,4]]}` + "\n" + `{"prompt":"p","responses":["y","x"],"ranks":[2,1],"embedding":[[3,4],[1,2]]}`})
	if s, _ := mustLoad(t, Options{}, "data"); s.Len() != 2 || fmt.Sprint(embeddingOf(t, s, 1), votesText(s)) != "[3 4]x<y//1 y<x//1" {
		t.Errorf("got %d items, %v and %s", s.Len(), embeddingOf(t, s, 1), votesText(s))
	}
	if ids, values := drain(t, Options{}, "data"); fmt.Sprint(ids, values) != "[0 1] [1 2 3 4]" {
		t.Errorf("a stream gives %v and %v", ids, values)
	}
	inFolder(t, files{"data": `{"vectors":[[1,2],[3,4],[5,6]],"best":0}`})
	if s, _ := mustLoad(t, Options{Columns: mapping{"responses": "vectors"}}, "data"); fmt.Sprint(embeddingOf(t, s, 2), len(s.Votes())) != "[5 6] 2" {
		t.Errorf("got %v and %v", embeddingOf(t, s, 2), s.Votes())
	}
}

func TestFoldersAndTheirLogs(t *testing.T) {
	inFolder(t, files{
		"a/train.clean-00000-of-00001.parquet": "", "a/train.other-00000-of-00001.parquet": "", "b/test.x.1/0.parquet": "", "b/test.y/0.parquet": "",
		"delta/_delta_log/0.json": "", "delta/day=1/a.parquet": "", "delta/day=1/b.parquet": "",
	})
	for _, c := range [][3]string{{"a", "train.other", "a/train.other-00000-of-00001.parquet"}, {"a", "", ""}, {"b", "test.x.1", "b/test.x.1/0.parquet"}, {"delta", "", ""}, {"delta/*/*.parquet", "", ""}} {
		found, err := Files([]string{c[0]}, Options{Split: c[1]})
		if got := filepath.ToSlash(strings.Join(found, " ")); got != c[2] || fault.IsBad(err) != (c[2] == "") {
			t.Errorf("%s, split %q: got %s, %v; want %s", c[0], c[1], got, err, c[2])
		}
	}
}

func TestEmptyPagesAndUnlabelledRows(t *testing.T) {
	s, _ := mustLoad(t, Options{NoEmbeddings: true}, filepath.Join(inputFixtures, "rare", "tiny-pages.parquet"))
	if got := ratingsText(s); got != "0= 1=0 2=0 3=0,1 4= 5= 6=0 7=0,1" {
		t.Errorf("got %s", got)
	}
}

func TestSuggestionsAreNotGuesses(t *testing.T) {
	for name, c := range map[string][2]string{
		"rows may be people":   {`{"ann":{"t1":1,"t2":2,"t3":4},"bo":{"t1":2,"t2":2,"t3":5}}`, "--item-columns 't*' gives 3 items, 2 annotators"},
		"two questions":        {"key,judge,rating_1,rating_2\na,u,1,2\na,v,1,3\nb,u,2,2\nb,v,3,1\n", "--column score=rating_2 --column id=key --column annotator=judge gives 2 items"},
		"questions, or people": {"Q1,Q2\n1,2\n2,2\n3,1\n", "--column score=Q2 gives 3 items"},
		"a code":               {strings.Replace(qualtrics, "R_b,False,US,1,", "R_b,False,US,1,3", 1), "--missing -99"},
	} {
		inFolder(t, files{"data": c[0]})
		if lines, flags := Suggest(t.Context(), []string{"data"}, Options{}); flags != nil || !strings.Contains(strings.Join(lines, "\n"), c[1]) {
			t.Errorf("%s: got %q with %q", name, flags, lines)
		}
	}
}
