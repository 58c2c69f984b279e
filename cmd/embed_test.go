package cmd

import (
	"net/http"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"pluralrm/cmd/internal/embed/testdata/embedtest"
)

// TestEndpointScripts runs the transcripts in testdata/endpoint, each with a mock
// embedding server at $ENDPOINT. It refuses the word POISON, wants a key for the
// model "locked", and reads only the start of a text for the model "short".
func TestEndpointScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata/endpoint",
		Setup: func(env *testscript.Env) error {
			server := embedtest.New(func(x *embedtest.Exchange) {
				switch key := x.Request.Header.Get("Authorization"); {
				case x.Holds("POISON"):
					x.Fail(http.StatusBadRequest, "cannot embed that")
				case x.Model == "locked" && key != "Bearer sesame":
					x.Fail(http.StatusUnauthorized, "wrong key: "+key)
				case x.Model == "short":
					for i, text := range x.Input {
						x.Data[i].Embedding = embedtest.Vector(text[:min(len(text), 100)])
					}
				}
			})
			env.Defer(server.Close)
			env.Setenv("ENDPOINT", "--endpoint="+server.URL)
			env.Setenv("ONE_TEXT", `--template={prompt}\n\n{response}`)
			env.Values["server"] = server
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "paid": paid},
	})
}

// paid [N] checks how many texts the mock has embedded, and prints them, quoted.
func paid(ts *testscript.TestScript, _ bool, args []string) {
	texts := ts.Value("server").(*embedtest.Server).Paid()
	for _, text := range texts {
		_, _ = ts.Stdout().Write([]byte(strconv.Quote(text) + "\n"))
	}
	if len(args) > 0 && strconv.Itoa(len(texts)) != args[0] {
		ts.Fatalf("%d texts were embedded, want %s", len(texts), args[0])
	}
}
