package data

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestWaysToSaveALongTable(t *testing.T) {
	const (
		clean = "id,score,annotator,group\n7,3.5,Zoë,NA\n100000,2,Zoë,NA\n7,-1,b,None\n"
		want  = "7=3.5/Zoë/NA,-1/b/None 100000=2/Zoë/NA"
	)
	with := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	for name, text := range map[string]string{
		"clean":          clean,
		"tabs":           with(",", "\t"),
		"bars":           with(",", "|"),
		"spaces":         with(",", "   "),
		"padded":         with(",", ", "),
		"decimal commas": with(",", ";", ".", ","),
		"quoted commas":  with("3.5", `"3,5"`),
		"declared":       "sep=;\n" + with(",", ";"),
		"BOM and CRLF":   "\ufeff" + with("\n", "\r\n"),
		"CR":             with("\n", "\r"),
		"UTF-16":         must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(with(",", "\t"))),
		"UTF-16 bare":    must(unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewEncoder().String(clean)),
		"decomposed":     strings.Replace(clean, "ë", "e\u0308", 1),
		"title":          "Ratings, wave 2,,\nscore,,,\n\n" + clean,
		"blank rows":     with("\n", "\n\n,,,\n"),
		"trailing comma": with("\n", ",\n"),
		"letter case":    with("id,score,annotator", "ID, SCORE ,Annotator ID"),
		"float ids":      with("7,3.5", "7.0,3.5", "100000", "1e+05"),
		"missing scores": clean + "7,NA,c,x\n7,,c,x\n7,nan,c,x\n7,#N/A,c,x\n",
		"joined by cat":  with("\n7,-1", "\n\ufeffid,score,annotator,group\n7,-1"),
		"totals":         clean + "Total,4.5,,\n",
		"fenced":         "```csv\n" + clean + "```\n",
		"R row names":    "\"id\" \"score\" \"annotator\" \"group\"\n\"1\" 7 3.5 \"Zoë\" \"NA\"\n\"2\" 1e+05 2 \"Zoë\" \"NA\"\n\"3\" 7 -1 \"b\" \"None\"\n",
		"JSON Lines": `// exported
{"id": 7, "score": 3.5, "annotator": "Zo\u00eb", "group": "NA"}
{"id": "100000", "score": "2", "annotator": "Zoë", "group": "NA"}

{"id": 7, "score": NaN}
{"group": "None", "id": 7.0, "score": -1, "annotator": "b"}`,
		"wrapped JSON": `{"version": 1, "rows": [{"id": 7, "score": 3.5, "annotator": "Zoë", "group": "NA"},
{"id": 100000, "score": 2, "annotator": "Zoë", "group": "NA"}, {"id": 7, "score": -1, "annotator": "b", "group": "None"}]}`,
	} {
		t.Run(name, func(t *testing.T) {
			inFolder(t, map[string]string{"r": text, "items": "id,embedding\n7,[1]\n100000,[2]\n"})
			asData, _ := mustLoad(t, Options{NoEmbeddings: true}, "r")
			joined, _ := mustLoad(t, Options{Ratings: "r"}, "items")
			if ratingsText(asData) != want || ratingsText(joined) != want {
				t.Errorf("got %s as data and %s joined, want %s", ratingsText(asData), ratingsText(joined), want)
			}
		})
	}
}

func TestNamedEncodings(t *testing.T) {
	for name, group := range map[string]string{"windows-1251": "Россия", "Shift_JIS": "日本", "gbk": "中国", "IBM850": "España", "utf-16le": "Россия"} {
		side := must(must(encodingNamed(name)).NewEncoder().String("id,score,group\na,1," + group + "\n"))
		inFolder(t, map[string]string{"items": "id,response\na,Zoë\n", "side": side})
		s, notes := mustLoad(t, Options{NoEmbeddings: true, Ratings: "side", Encoding: name}, "items")
		if got := ratingsText(s); got != "a=1//"+group || s.Response(0) != "Zoë" || notes != "" {
			t.Errorf("%s: got %s, %s and the notes %q", name, got, s.Response(0), notes)
		}
	}
}

func TestLayoutsOfRatings(t *testing.T) {
	type columns = map[string]string
	for name, c := range map[string]struct {
		data, side string
		opts       Options
		want, note string
	}{
		"lists as text": {
			data: "id,scores\na,\"[1, None, 2]\"\nb,[3. nan]\nc,\"4,5,1\"\nd,\"2,3\"\ne,1;2\nf,4\ng,NA\nh,[]\n",
			want: "a=1,2 b=3 c=4,5,1 d=2,3 e=1,2 f=4 g= h=", note: "2 items of 8 had no rating",
		},
		"groups stay beside their scores": {
			data: `{"id":"a","scores":[1,null,3],"groups":["x","y",null],"annotators":[1,2,3.0]}`,
			want: "a=1/1/x,3/3", note: "1 rating of 2 had no group",
		},
		"lists without brackets": {data: "id,scores,groups\na,1|2,None|United States\nb,3,\"Korea, South\"\n", want: "a=1//None,2//United States b=3//Korea, South"},
		"words and codes": {
			data: "id,scores,groups\na,\"['no', ' YES ', None, 'None', 2, -99.0]\",\"['1', 'No', 'x', 'x', 'x', 'x']\"\n",
			opts: Options{ScoreMap: map[string]float64{"No": 1, "Yes": 0, "None": 7}, Missing: []string{"2", "-99"}},
			want: "a=1//1,0//No,7//x",
		},
		"booleans": {data: `{"id":"a","scores":[true,false,"TRUE"]}`, want: "a=1,0,1"},
		"wide": {
			data: "id,Rating 1,rating_2,rating_2_z\na,1,,9\nb,2,3,9\n", opts: Options{ScoreColumns: []string{"rating_?"}},
			want: "a=1/Rating 1 b=2/Rating 1,3/rating_2", note: `matches 2 columns: "Rating 1", "rating_2"`,
		},
		"wide with a table of annotators": {
			data: "id,r1,r2\na,1,2\n", side: "id,country,age\nr1,NA,29.0\nr2,US,\n",
			opts: Options{ScoreColumns: []string{"r?"}, Annotators: "side", GroupBy: []string{"country", "age"}},
			want: "a=1/r1/NA+29,2/r2",
		},
		"records with other names": {
			data: `{"id":"a","votes":[{"value":1,"who":"x","land":"US"},{"value":2,"who":"y","land":"UK"}]}`,
			opts: Options{Columns: columns{"scores": "votes", "score": "value", "annotator": "who"}, GroupBy: []string{"land"}},
			want: "a=1/x/US,2/y/UK",
		},
		"by annotator": {data: `{"id":"a","scores":{"w1":1,"w2":null,"w3":3}}`, want: "a=1/w1,3/w3"},
		"a compound key": {
			data: "x,y,v\na+b,c,1\na,b+c,2\na,b+c,3\n", opts: Options{Columns: columns{"id": "x+y", "score": "v"}},
			want: `a\+b+c=1 a+b\+c=2,3`,
		},
		"a mapping for the side file alone": {
			data: "id\n1\n2\n", side: "item,score,annotator\n1,4,w\n1,5,v\n3,1,w\n",
			opts: Options{Ratings: "side", Columns: columns{"id": "item"}},
			want: "1=4/w,5/v 2=", note: "1 of 3 ratings found no item",
		},
		"repeats are counted":                {data: "id,score,annotator\n1,4,w\n1,5,w\n", opts: Options{Repeats: "keep"}, want: "1=4/w,5/w", note: "1 rating came from an annotator who had rated the item before"},
		"zeros in front count":               {data: "id,score\n007,1\n7,2\n=\"007\",3\n", want: "007=1,3 7=2"},
		"quotes as Spark escapes them":       {data: "id,score\n\"say \\\"hi\\\", or \\\"ho\\\"\",1\n", want: `say "hi", or "ho"=1`},
		"a backslash before a closing quote": {data: "id,score\n\"C:\\\",1\nb,2\n", want: `C:\=1 b=2`},
		"responses that are numbers":         {data: "chosen,rejected\n41,42\n", want: "0/chosen= 0/rejected="},
		"bare quotes in TSV":                 {data: "id\tresponse\tscore\na\t\"Hi\" he said\t1\nb\t5\" nail\t2\n", want: "a=1 b=2"},
		"groups that look alike":             {data: "id,score,group\na,1,US\na,2,U.S.\n", want: "a=1//U.S.,2//U.S.", note: "look alike"},
	} {
		t.Run(name, func(t *testing.T) {
			inFolder(t, map[string]string{"data": c.data, "side": c.side})
			c.opts.NoEmbeddings = true
			s, notes := mustLoad(t, c.opts, "data")
			if got := ratingsText(s); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
			mentions(t, notes, c.note)
		})
	}
}
