package data

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/xuri/excelize/v2"

	"pluralrm/internal/fault"
)

type (
	files   = map[string]string
	mapping = map[string]string
)

func zipped(members files) string {
	var buf bytes.Buffer
	w := zip.NewWriter(&buf)
	for name, content := range members {
		must(io.WriteString(must(w.Create(name)), content))
	}
	must(0, w.Close())
	return buf.String()
}

// workbook returns an xlsx file of the rows, after edit has had its say.
func workbook(rows [][]any, edit func(book *excelize.File, sheet string) error) string {
	book := excelize.NewFile()
	for i, row := range rows {
		must(0, book.SetSheetRow("Sheet1", fmt.Sprint("A", i+1), &row))
	}
	must(0, edit(book, "Sheet1"))
	return must(book.WriteToBuffer()).String()
}

const (
	labelStudio = `[{"id": 7, "data": {"text": "Hi"}, "annotations": [
 {"completed_by": 1, "was_cancelled": true, "result": []},
 {"completed_by": 2, "was_cancelled": false, "result": [{"from_name": "tone", "value": {"rating": 1}}, {"from_name": "why", "value": {"text": ["so"]}}, {"from_name": "use", "value": {"rating": 5}}]},
 {"completed_by": 3, "was_cancelled": false, "result": [{"from_name": "use", "value": {"rating": 4}}]}]},
 {"id": 8, "data": {"text": "Ho"}, "annotations": []}]`
	qualtrics = `StartDate,ResponseId,Finished,Land,Q1_1,Q1_2
Start Date,Response ID,Finished,Where?,Is this kind? - Hi,Is this kind? - Ho
"{""ImportId"":""startDate""}","{""ImportId"":""_recordId""}","{""ImportId"":""finished""}","{""ImportId"":""QID1""}","{""ImportId"":""QID2_1""}","{""ImportId"":""QID2_2""}"
2024-01-02,R_a,True,KR,4,2
2024-01-02,R_b,False,US,1,
2024-01-03,R_c,True,US,5,-99
`
	mturk = `HITId,WorkerId,AssignmentStatus,Input.text,Answer.taskAnswers
H1,A,Approved,Hi,"[{""rating"":4}]"
H1,B,Rejected,Hi,"[{""rating"":1}]"
H2,A,Submitted,Ho,"[{""rating"":2}]"
H2,B,Approved,Ho,"[{""rating"":3}]"
`
	potato = "user\tinstance_id\ttone:::scale_1\ttone:::scale_2\ttone:::scale_3\nu\ti\t1\t\t\nv\ti\t\t\t3\nu\tj\t\t2\t\n"
)

var studioPaths = mapping{"scores": "annotations[].result[].value.rating", "annotators": "annotations[].completed_by", "response": "data.text"}

func TestExports(t *testing.T) {
	for name, c := range map[string]struct {
		files               files // "data" is DATA
		opts                Options
		want, note, refusal string
	}{
		"where, twice": {
			files: files{"data": "id,score,wave,ok\na,1,1,true\na,2,2.0,true\na,3,3,TRUE\nb,4,2,false\n"}, opts: Options{Where: []string{"wave=1,2", "ok!=False"}},
			want: "a=1,2", note: "left out 2 of 4 rows",
		},
		"where in each file": {
			files: files{"data": "id,lang\na,en\nb,de\n", "side": "id,score,status\na,1,ok\na,2,void\nb,3,ok\n"},
			opts:  Options{Ratings: "side", Where: []string{"lang=en", "status!=void"}}, want: "a=1", note: "side: --where left out 1 of 3 rows",
		},
		"where on annotators": {
			files: files{"data": "id,r1,r2,r3\na,1,2,3\n", "side": "annotator,land\nr1,\"Korea, South\"\nr2,US\n"},
			opts:  Options{ScoreColumns: []string{"r?"}, Annotators: "side", Where: []string{"land=Korea, South"}}, want: "a=1/r1", note: "left out 2 of 3 ratings",
		},
		"where on a list beside the scores": {
			files: files{"data": `{"id":"a","scores":[1,2],"groups":["x","y"]}`}, opts: Options{Where: []string{"groups=y"}}, want: "a=2//y",
		},
		"where on keys": {files: files{"data": `{"id":"a","scores":{"w1":1,"w2":2}}`}, opts: Options{Where: []string{"annotator!=w1"}}, want: "a=2/w2"},
		"a value that no row has": {
			files: files{"data": mturk}, opts: Options{Where: []string{"AssignmentStatus!=rejected"}}, refusal: `"Rejected", which looks alike`,
		},
		"Label Studio, one question": {
			files: files{"data": labelStudio}, opts: Options{Columns: studioPaths, Where: []string{"annotations[].result[].from_name=use"}},
			want: "7=5/2,4/3 8=", note: "left out 2 of 4 elements",
		},
		"Label Studio, two questions": {
			files: files{"data": labelStudio}, opts: Options{Columns: studioPaths}, refusal: "--where 'annotations[].result[].from_name=NAME'",
		},
		"MTurk": {
			files: files{"data": mturk},
			opts:  Options{Columns: mapping{"id": "HITId", "annotator": "WorkerId", "score": "Answer.taskAnswers[0].rating"}, Where: []string{"AssignmentStatus!=Rejected"}},
			want:  "H1=4/A H2=2/A,3/B",
		},
		"a column with the path's name wins": {
			files: files{"data": `{"id":"a","m":{"v":1},"m.v":2}`}, opts: Options{Columns: mapping{"score": "m.v"}}, want: "a=2",
		},
		"paths through a record of lists, in a side file": {
			files: files{"data": "id\na\n", "side": `{"meta":{"key":"a"},"r":{"v":[1,2],"who":[{"n":"x","land":"US"},{"n":"y","land":"UK"}]}}`},
			opts:  Options{Ratings: "side", Columns: mapping{"id": "meta.key", "scores": "r[].v", "annotators": "r.who[].n"}, GroupBy: []string{"r.who[].land"}},
			want:  "a=1/x/US,2/y/UK",
		},
		"keyed by id, with annotators keyed too": {
			files: files{"data": `{"x1": {"scores": {"w1": 1, "w2": 2}}, "x{2": {"scores": {"w2": 3}}}`, "side": "{\n\"w1\": {\"land\": \"US\"},\n\"w2\": {\"land\": \"UK\"}\n}"},
			opts:  Options{Annotators: "side", GroupBy: []string{"land"}}, want: "x1=1/w1/US,2/w2/UK x{2=3/w2/UK",
		},
		"keyed lists": {files: files{"data": `{"a": [1, 2], "b": [3]}`}, opts: Options{Columns: mapping{"scores": "value"}}, want: "a=1,2 b=3"},
		"keyed, and longer than a record may be": {
			files: files{"data": `{"a": {"score": 1, "x": "` + strings.Repeat("x", 9<<20) + `"}, "b": {"score": 2, "x": "` + strings.Repeat("x", 9<<20) + `"}}`}, want: "a=1 b=2",
		},
		"a folder for each annotator": {
			files: files{"data/ann/out.jsonl": `{"id":"a","score":1}`, "data/val/out.jsonl": `{"id":"a","score":2}`, "data/ann/state.txt": ""},
			opts:  Options{Columns: mapping{"annotator": "@file"}}, want: "a=1/ann,2/val",
		},
		"a zip of annotators as a side file": {
			files: files{"data": "id\na\n", "r.zip": zipped(files{"x/Val.tsv": "id\tscore\na\t1\n", "x/j.doe.tsv": "score\tid\n2\ta\n", "x/README.md": "Hi", "__MACOSX/x/._Val.tsv": "?"})},
			opts:  Options{Ratings: "r.zip", Columns: mapping{"annotator": "@file"}}, want: "a=1/Val,2/j.doe",
		},
		"Qualtrics": {
			files: files{"data": qualtrics},
			opts:  Options{ItemColumns: []string{"Q1_*"}, Columns: mapping{"annotator": "ResponseId"}, GroupBy: []string{"Land"}, Where: []string{"Finished=1"}, Missing: []string{"-99"}},
			want:  "Q1_1=4/R_a/KR,5/R_c/US Q1_2=2/R_a/KR", note: "the header goes on to line 3",
		},
		"Qualtrics in another layout": {
			files: files{"data": qualtrics}, opts: Options{Columns: mapping{"id": "Land", "score": "Q1_1"}}, want: "KR=4 US=1,5",
		},
		"a survey as a side file, with a row of questions": {
			files: files{"data": "id\n1\n2\n", "side": "r_1,r_2,r_3\nHow is one?,How is two?,And three?\n3,4,5\n1,,\n"},
			opts:  Options{Ratings: "side", ItemColumns: []string{"r_*"}}, want: "1=3/2,1/3 2=4/2", note: "1 of 4 ratings found no item",
		},
		"Potato": {
			files: files{"data": potato}, opts: Options{Columns: mapping{"id": "instance_id", "annotator": "user"}, ScoreColumns: []string{"tone:::*"}}, want: "i=1/u,3/v j=2/u",
		},
		"counts in columns": {
			files: files{"data": "id,n_-1,n_0,n_10,land\na,2,,1,US\na,0,1,0,UK\n"}, opts: Options{Counts: []string{"n_*"}, GroupBy: []string{"land"}},
			want: "a=-1//US,-1//US,10//US,0//UK",
		},
		"counts of words, in a side file": {
			files: files{"data": "id\na\n", "side": "id,votes-no,votes-not_sure\na,1,2\n"},
			opts:  Options{Ratings: "side", Counts: []string{"votes*"}, ScoreMap: map[string]float64{"no": 0, "not sure": 0.5}}, want: "a=0,0.5,0.5",
		},
		"counts in a list": {files: files{"data": "id,c\na,\"[1,0,2]\"\n"}, opts: Options{Counts: []string{"c"}, Scale: [2]float64{0, 2}}, want: "a=0,2,2"},
		"shares with their total": {
			files: files{"data": `{"id":"a","p":{"0":0.33,"1":0.67},"n":3}`}, opts: Options{Counts: []string{"p"}, Columns: mapping{"total": "n"}}, want: "a=0,1,1",
		},
		"counts as annotators": {files: files{"data": `{"id":"a","scores":{"0":3,"1":2}}`}, refusal: "--counts 'scores'"},
		"shares as annotators": {files: files{"data": "scores\n[0.5 0.5]\n[0.2 0.8]\n[1 0]\n"}, refusal: "--column total=N"},
		"lists of counts as annotators": {
			files: files{"data": "scores\n[1 4]\n[2 3]\n[5 0]\n[3 2]\n[4 1]\n"}, refusal: "add up to 5",
		},
		"None among words":                {files: files{"data": "id,score\na,none\na,Some\n"}, opts: Options{ScoreMap: map[string]float64{"Some": 1}}, refusal: "--score-map"},
		"None, settled":                   {files: files{"data": "id,score\na,none\na,Some\n"}, opts: Options{ScoreMap: map[string]float64{"Some": 1}, Missing: []string{"None"}}, want: "a=1"},
		"two ticks":                       {files: files{"data": "id;score\na;1\na;3\na;1,3\na;3,1\na;1\n"}, refusal: `--missing '"1,3","3,1"'`},
		"half points":                     {files: files{"data": "id;score\na;1\na;3\na;1,5\na;3,5\na;5\n"}, want: "a=1,3,1.5,3.5,5"},
		"summary rows":                    {files: files{"data": "id,score\na,1\nMean,1\nSD,0\n"}, refusal: "--where 'id!=Mean,SD'"},
		"a far rating":                    {files: files{"data": "id,scores\na,[1 2 3]\nb,[4 5 -9]\nc,[2 3 4]\n"}, refusal: `-9 for item "b"`},
		"a far rating, allowed":           {files: files{"data": "id,scores\na,[1 2 3]\nb,[4 5 55]\n"}, opts: Options{Scale: [2]float64{1, 55}}, want: "a=1,2,3 b=4,5,55"},
		"a far rating on a model's scale": {files: files{"data": "id,scores\na,[1 2 3]\nb,[4 5 55]\n"}, opts: Options{Usual: [2]float64{0, 100}}, want: "a=1,2,3 b=4,5,55"},
		"a far rating, left out":          {files: files{"data": "id,scores\na,[1 2 3]\nb,[4 5 55]\n"}, opts: Options{Missing: []string{"55"}}, want: "a=1,2,3 b=4,5"},
		"rare ones":                       {files: files{"data": "scores\n" + strings.Repeat("[0 1]\n[0 0]\n[1 0]\n[0 0]\n", 3)}, want: "0=0,1 1=0,0 2=1,0 3=0,0 4=0,1 5=0,0 6=1,0 7=0,0 8=0,1 9=0,0 10=1,0 11=0,0"},
		"attributes as annotators":        {files: files{"data": "taste,price\n1,2\n"}, opts: Options{ScoreColumns: []string{"taste", "price"}}, refusal: "--column annotator=@column"},
		"attributes in a record":          {files: files{"data": `{"scores":{"taste":1,"price":2}}`}, refusal: "--column score=NAME"},
		"first names, settled":            {files: files{"data": "ann,bo\n1,2\n"}, opts: Options{ScoreColumns: []string{"*"}, Columns: mapping{"annotator": "@column"}}, want: "0=1/ann,2/bo"},
		"first names that change":         {files: files{"data": `[{"scores":{"ann":1,"bo":2}},{"scores":{"cy":3,"bo":2}}]`}, want: "0=1/ann,2/bo 1=3/cy,2/bo"},
		"workers' ids":                    {files: files{"data": `{"scores":{"A3KX9QZ2":1,"5f3a9c1b":2}}`}, want: "0=1/A3KX9QZ2,2/5f3a9c1b"},
		"a slip in --where":               {files: files{"data": mturk}, opts: Options{Where: []string{"AssignmentStatus!=Rejcted"}}, refusal: `"Rejected", which looks alike`},
		"grades that look alike, settled": {files: files{"data": "grade,score\nA+,1\nA-,2\n"}, opts: Options{Where: []string{"grade=A+", "grade!=A-"}}, want: "0=1"},
		"summary rows, kept":              {files: files{"data": "id,score\na,1\nMean,1\nSD,0\n"}, opts: Options{Where: []string{"id!="}}, want: "a=1 Mean=1 SD=0"},
		"an annotator called Max":         {files: files{"data": "annotator,id,score\nAnn,a,1\nMax,a,2\n"}, want: "a=1/Ann,2/Max"},
		"an id twice":                     {files: files{"data": "id,scores\na,[1]\na,[2]\n"}, refusal: "is a duplicate"},
		"groups spelled alike":            {files: files{"data": "id,score,group\na,1,U.S.\na,2,US\na,3,us\na,4,US\na,5,1.5\na,5,15\n"}, want: "a=1//US,2//US,3//US,4//US,5//1.5,5//15", note: "count as one"},
		"another code page":               {files: files{"data": "id,score\n\xe4\xe0,1\n"}, refusal: "--encoding"},
		"that code page, named":           {files: files{"data": "id,score\n\xe4\xe0,1\n"}, opts: Options{Encoding: "windows-1251"}, want: "да=1"},
		"stray quotes that swallow rows":  {files: files{"data": "id,response,score\na,\"so,1\nb,x,2\nc,said\",3\n"}, refusal: "each look like a row"},
		"a rare level":                    {files: files{"data": "id,scores\na,[5 5 4]\nb,[4 5 1]\nc,[5 5 5]\n"}, want: "a=5,5,4 b=4,5,1 c=5,5,5"},
		"quotes that TSV leaves open": {
			files: files{"data": "id\tresponse\tscore\na\t\"so\t1\nb\t\"and so\t2\nc\t\"two\nlines\"\t3\nd\t\"last\t4\n"}, want: "a=1 b=2 c=3 d=4",
		},
		"text says nothing of the decimal mark": {files: files{"data": "id,remark,score\na,\"3,5\",1.250\na,see above,2.500\n"}, want: "a=1.25,2.5"},
		"retyped text":                          {files: files{"data": "id,prompt,response,score\na,Why?,It's so.,1\na,why,It’s so,2\na,Why?,,3\n"}, want: "a=1,2,3", note: "text differs"},
		"merged cells under a merged title": {
			files: files{"data": workbook([][]any{{"Wave 2"}, {"id", "r1", "r2", "annotator"}, {"a", 1, nil, "x"}, {nil, 2, 3, "y"}}, func(b *excelize.File, s string) error {
				return errors.Join(b.MergeCell(s, "A1", "D1"), b.MergeCell(s, "A3", "A4"), b.MergeCell(s, "B3", "C3"))
			})},
			opts: Options{ScoreColumns: []string{"r?"}, Repeats: "keep"}, want: "a=1/x,1/x,2/y,3/y",
		},
	} {
		t.Run(name, func(t *testing.T) {
			inFolder(t, c.files)
			c.opts.NoEmbeddings, c.opts.Strict = true, true
			if c.refusal != "" {
				if _, err := Load(t.Context(), []string{"data"}, c.opts); !fault.IsBad(err) || !strings.Contains(err.Error(), c.refusal) {
					t.Errorf("got %v, want %s", err, c.refusal)
				}
				return
			}
			s, notes := mustLoad(t, c.opts, "data")
			if got := ratingsText(s); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
			mentions(t, notes, c.note)
		})
	}
}

func TestExportsThatAreRefused(t *testing.T) {
	rated := [][]any{{"id", "score"}, {"a", 3}, {"b", time.Date(2024, 3, 5, 0, 0, 0, 0, time.UTC)}}
	for want, c := range map[string]struct {
		data string
		opts Options
	}{
		`no file has a column "state"`:            {mturk, Options{Where: []string{"state=ok"}}},
		"no rows that --where WorkerId=Z admits":  {mturk, Options{Where: []string{"WorkerId=Z"}}},
		"write COLUMN=VALUE":                      {mturk, Options{Where: []string{"score>=3"}}},
		"no row has anything at data.txt":         {labelStudio, Options{Columns: mapping{"response": "data.txt"}}},
		"not parallel":                            {`{"r":[{"v":1},{"v":2}],"s":[{"w":"x"}]}`, Options{Columns: mapping{"scores": "r[].v", "annotators": "s[].w"}}},
		"is not one score":                        {`{"scores":[[1,2],[3,4]]}`, Options{}},
		`item "b": data, row 2 (line 3)`:          {"id,score\na,5\nb,6\n", Options{Scale: [2]float64{1, 5}}},
		"0.5 is no count; for shares":             {`{"c":{"1":0.5,"2":0.5}}`, Options{Counts: []string{"c"}}},
		"as in --scale 1:2":                       {`{"c":[1,2]}`, Options{Counts: []string{"c"}}},
		"counts are beyond the limit":             {`{"c":{"1":1e12}}`, Options{Counts: []string{"c"}}},
		"each say where the ratings are":          {mturk, Options{Counts: []string{"c"}, ItemColumns: []string{"q"}}},
		"but with another response":               {"id,response,score\na,Answer 1,1\na,Answer 2,2\n", Options{}},
		`"5-Mar" is a date`:                       {"id,score\na,5-Mar\n", Options{}},
		`row 2 (line 3), column "score": "45356"`: {workbook(rated, func(*excelize.File, string) error { return nil }), Options{}},
		"holds a formula without its value":       {workbook([][]any{{"id", "score"}, {"a"}}, uncomputed), Options{}},
		"the JSON object is not closed":           {`{"a": {"score": 1}, "b": {"score": 2}`, Options{}},
	} {
		t.Run(want, func(t *testing.T) {
			inFolder(t, files{"data": c.data})
			c.opts.NoEmbeddings = true
			if _, err := Load(t.Context(), []string{"data"}, c.opts); !fault.IsBad(err) || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v", err)
			}
		})
	}
}

// uncomputed writes a formula as openpyxl does, with no type and no value.
func uncomputed(book *excelize.File, sheet string) error {
	if err := errors.Join(book.SetCellFormula(sheet, "B2", "1+2"), book.Write(io.Discard)); err != nil {
		return err
	}
	const part = "xl/worksheets/sheet1.xml"
	content, _ := book.Pkg.Load(part)
	book.Sheet.Delete(part)
	book.Pkg.Store(part, bytes.ReplaceAll(content.([]byte), []byte(` t="str"`), nil))
	return nil
}

func TestWinners(t *testing.T) {
	for name, c := range map[string]struct {
		votes string
		opts  Options
		want  string
	}{
		"signed":     {"a,b,winner\nx,y,-2\nx,y,+1\nx,y,0.0\nx,y,9\n", Options{WinnerMap: mapping{"-2": "a", "1": "B", "0": "tie"}, Missing: []string{"9"}}, "1 0 0.5"},
		"true is 1":  {`{"a":"x","b":"y","winner":true}` + "\n" + `{"a":"x","b":"y","winner":0}`, Options{WinnerMap: mapping{"1": "a", "0": "b"}}, "1 0"},
		"one-hot":    {"a,b,l,r\nx,y,True,False\nx,y,0,1\nx,y,0,0\n", Options{Columns: mapping{"winner": "l+r"}}, "1 0"},
		"counted":    {"a,b,l,r,t\nx,y,2,0,1\n", Options{Columns: mapping{"winner": "l+r+t"}}, "1 1 0.5"},
		"a list":     {"a,b,winner,annotators\nx,y,\"['a', None, 'y']\",u;v;w\nx,y,tie|a,\n", Options{}, "1u 0w 0.5 1"},
		"by name":    {`{"a":"x","b":"y","winner":{"u":"a","v":"tie"}}`, Options{}, "1u 0.5v"},
		"in records": {`{"a":"x","b":"y","all":[{"s":-1,"by":"u"},{"s":2,"by":"v"}]}`, Options{Columns: mapping{"winner": "all[].s", "annotators": "all[].by"}, WinnerMap: mapping{"-1": "a", "2": "b"}}, "1u 0v"},
	} {
		inFolder(t, files{"data": "id\nx\ny\n", "votes": c.votes})
		c.opts.NoEmbeddings, c.opts.Comparisons = true, "votes"
		s, _ := mustLoad(t, c.opts, "data")
		var got []string
		for _, v := range s.Votes() {
			got = append(got, fmt.Sprint(v.Share)+v.Annotator)
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %v, want %s", name, got, c.want)
		}
	}
}

func TestRepeatedPairsAreOne(t *testing.T) {
	const talk = `\n\nHuman: Hi\n\nAssistant: Hello.\n\nHuman: Why?\n\nAssistant:`
	for name, text := range map[string]string{
		"embeddings":  "chosen,rejected\n[1 0],[2 0]\n[2 0],[1 0]\n[1 0],[3 0]\n",
		"rounded":     "prompt,chosen,rejected,chosen_embedding,rejected_embedding\nQ,x,y,[1 0],[2 0]\nQ,y,x,[2.001 0],[1 0]\nQ,x,z,[1 0],[3 0]\n",
		"transcripts": strings.NewReplacer("X", talk+" x", "Y", talk+` y\n\nAssistant: more`, "Z", talk+" z").Replace(`{"chosen":"X","rejected":"Y"}` + "\n" + `{"chosen":"Y","rejected":"X"}` + "\n" + `{"chosen":"X","rejected":"Z"}`),
	} {
		for _, opts := range []Options{{NoEmbeddings: true}, {NoText: true, NoEmbeddings: name == "transcripts"}} {
			inFolder(t, files{"data": text})
			s, notes := mustLoad(t, opts, "data")
			if want := []Vote{{A: 0, B: 1, Share: 1}, {A: 1, B: 0, Share: 1}, {A: 2, B: 3, Share: 1}}; !slices.Equal(s.Votes(), want) || s.Place(0, 1) != s.Place(3, 1) {
				t.Errorf("%s: got %v in the places %v and %v", name, s.Votes(), s.Place(0, 1), s.Place(3, 1))
			}
			if mentions(t, notes, "1 row repeated an earlier pair"); name == "transcripts" && !opts.NoText && (s.Response(1) != "y\n\nAssistant: more" || !strings.HasSuffix(s.Prompt(1), "Why?\n\nAssistant:")) {
				t.Errorf("got %q and %q", s.Prompt(1), s.Response(1))
			}
		}
	}
}

func TestRepeatedItemsShareAPlace(t *testing.T) {
	text := "id,rater,post,scores,embedding\n"
	for row := range 12 {
		text += fmt.Sprintf("%d,w%d,p%d,[%d],[%d 1]\n", row, row/4, row%4, row, row%4)
	}
	inFolder(t, files{"data": text})
	for _, opts := range []Options{{}, {NoEmbeddings: true}} {
		s, notes := mustLoad(t, opts, "data")
		if mentions(t, notes, "8 of 12 items repeat", "--column id=post --column score=scores"); s.Place(1, 0) != s.Place(9, 0) || s.Place(1, 0) == s.Place(2, 0) {
			t.Errorf("the places are %v, %v and %v", s.Place(1, 0), s.Place(9, 0), s.Place(2, 0))
		}
	}
	if s, _ := mustLoad(t, Options{Columns: mapping{"id": "post", "score": "scores"}}, "data"); ratingsText(s) != "p0=0,4,8 p1=1,5,9 p2=2,6,10 p3=3,7,11" {
		t.Errorf("the advice gives %s", ratingsText(s))
	}

	// Two prompts with an item in common go as one, in any order of the rows.
	var items []Item
	for i := range 12 {
		items = append(items, Item{PromptID: IntID(int64(i / 2)), Embedding: []float32{float32(i)}})
	}
	before := must(New(items))
	items[3].Embedding = items[0].Embedding
	after := must(New(items))
	slices.Reverse(items)
	if reversed := must(New(items)); after.Place(2, 0) != before.Place(1, 0) || after.Place(4, 0) != before.Place(4, 0) || reversed.Place(9, 0) != after.Place(2, 0) {
		t.Error("the prompts are not joined, or others have moved")
	}
}

func TestSplitsByName(t *testing.T) {
	inFolder(t, files{
		"a/x_train.jsonl": "", "a/x_dev.jsonl": "", "a/x_test1.csv": "", "a/notes.jsonl": "",
		"b/default/train/0000.parquet": "", "b/default/train/eval_1.parquet": "", "b/default/test/0000.parquet": "", "b/README.md": "",
		"c/contest.csv": "", "c/latest.csv": "", "d/human_eval_train.json": "", "d/human_eval.json": "",
	})
	for _, c := range [][3]string{
		{"a", "", "a/x_train.jsonl"}, {"a", "validation", "a/x_dev.jsonl"}, {"a", "test", "a/x_test1.csv"}, {"a/x_*.jsonl", "dev", "a/x_dev.jsonl"},
		{"b", "", "b/default/train/0000.parquet b/default/train/eval_1.parquet"}, {"b/*/*/0*.parquet", "test", "b/default/test/0000.parquet"},
		{"c", "", "c/contest.csv c/latest.csv"}, {"d", "", "d/human_eval_train.json"}, {"b", "dev", ""},
	} {
		found, err := Files([]string{c[0]}, Options{Split: c[1]})
		if got := filepath.ToSlash(strings.Join(found, " ")); got != c[2] || (err != nil) != (c[2] == "") {
			t.Errorf("%s, split %q: got %s, %v; want %s", c[0], c[1], got, err, c[2])
		}
	}
}

func TestWherePicksRowsOfAStreamAndOfTexts(t *testing.T) {
	inFolder(t, files{
		"data": `{"m":{"id":"a","ok":0,"text":"x"}}` + "\n" + `{"m":{"id":"b","ok":1,"text":"y"}}` + "\n" + `{"m":{"id":"c","ok":1,"text":"z"}}`,
		"side": "embedding\n[1]\n[2]\n[3]\n",
	})
	opts := Options{Columns: mapping{"id": "m.id", "response": "m.text"}, Where: []string{"m.ok=1"}, Keep: []string{"m.text"}}
	texts := must(OpenTexts(t.Context(), []string{"data"}, opts))
	defer texts.Close()
	b := must(texts.Next())
	if kept, _ := b.Kept[0].Text(0); len(b.Rows) != 2 || b.Rows[0].Exchanges[0].Response != "y" || kept != "y" || b.Standard[1].Name != "id" || b.Standard[1].Len() != 2 {
		t.Errorf("got %+v", b)
	}
	opts.Embeddings = []string{"side"}
	if ids, values := drain(t, opts, "data"); fmt.Sprint(ids, values) != "[b c] [2 3]" {
		t.Errorf("got %v and %v", ids, values)
	}
}

func TestARewrittenInputIsNoticed(t *testing.T) {
	rows := "embedding\n" + strings.Repeat("[1]\n", 3*batchRows)
	inFolder(t, files{"data": rows})
	s := must(Open(t.Context(), []string{"data"}, Options{}))
	defer func() { _ = s.Close() }()
	must(0, os.WriteFile("data", []byte(strings.ReplaceAll(rows, "1", "2")), 0o600))
	must(0, os.Chtimes("data", time.Time{}, time.Now().Add(time.Second)))
	var err error
	for err == nil {
		_, err = s.Next()
	}
	mentions(t, err.Error(), "data changed while it was read")
}

func TestParquetChecksumsAndRareTypes(t *testing.T) {
	content := must(os.ReadFile(filepath.Join(inputFixtures, "rare", "checked.parquet")))
	s, _ := mustLoad(t, Options{NoEmbeddings: true, Stdin: bytes.NewReader(content)}, "-")
	if got, want := ratingsText(s), "00000000-0000-0000-0000-000000000001=2.5/w 00000000-0000-0000-0000-000000000002="; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	content[bytes.Index(content, []byte{0, 0, 0, 0, 0, 0, 4, 0x40})+6] ^= 1 // within the 2.5
	_, err := Load(t.Context(), []string{"-"}, Options{NoEmbeddings: true, Stdin: bytes.NewReader(content)})
	mentions(t, fmt.Sprint(err), "checksum")
}

func TestSuggestionsWork(t *testing.T) {
	for want, text := range map[string]string{
		"--column scores=annotations[].result[].value.rating --column annotators=annotations[].completed_by": strings.Replace(labelStudio, `"rating": 1`, `"rating": null`, 1),
		"--column score=Answer.taskAnswers[].rating --column id=HITId --column annotator=WorkerId":           mturk,
		"--item-columns Q*_* --column annotator=ResponseId":                                                  strings.Replace(qualtrics, "-99", "", 1),
		"--score-columns tone:::scale_* --column id=instance_id --column annotator=user":                     potato,
		"--column score=stars --column id=prompt+response --column annotator=rater":                          "prompt,response,rater,stars\np,x,u,1\np,x,v,2\np,y,u,3\np,y,v,3\nq,x,u,1\nq,x,v,1\nq,y,u,4\nq,y,v,5\n",
		"--counts hist --column id=uid":                                                                      `{"uid":"a","hist":{"1":2,"2":3}}`,
		"--column score=mark --column id=source_id+model --column annotator=worker":                          "source_id,model,worker,mark\ns,m1,u,1\ns,m1,v,2\ns,m2,w,3\ns,m2,x,3\nt,m1,u,1\nt,m1,v,1\n",
		"--likelihood categorical --column score=label --column id=item --column annotator=judge":            "item,judge,label\nx,u,good\nx,v,bad\ny,u,bad\n",
	} {
		inFolder(t, files{"data": text})
		if lines, flags := Suggest(t.Context(), []string{"data"}, Options{}); strings.Join(flags, " ") != want {
			t.Errorf("got %q with %q, want %s", flags, lines, want)
		}
	}
}
