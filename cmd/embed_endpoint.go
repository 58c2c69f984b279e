package cmd

import (
	"cmp"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"pluralrm/cmd/internal/embed"
	"pluralrm/internal/fault"
	"pluralrm/model"
)

// endpointFlags say how embed and serve turn text into embeddings.
type endpointFlags struct {
	config embed.Config
	recipe embed.Recipe
	// These are for a local model.
	device, dtype   string
	trustRemoteCode bool
}

const defaultKeyName = "PLURALRM_EMBED_KEY"

func (f *endpointFlags) register(c *cobra.Command, concurrency, retries int) {
	flags := c.Flags()
	flags.StringVar(&f.config.Endpoint, "endpoint", "", "`URL` of an OpenAI-compatible embedding server, such as http://localhost:8080/v1")
	flags.StringVar(&f.recipe.Model, "embedding-model", "", "`NAME` of the embedding model at that server; for a local model, its folder if it is not on the hub")
	flags.StringVar(&f.config.KeyName, "api-key-env", defaultKeyName, "environment `VARIABLE` that holds the server's key")
	flags.StringVar(&f.recipe.Template, "template", "", "`TEXT` to embed, with {prompt}, {response}, \\n, and {+} between parts to embed apart (default: the prompt and the response apart, and their difference)")
	flags.StringVar(&f.recipe.Pooling, "pooling", "", "record the `POOLING` that the server was set to: mean, last-token or cls")
	flags.IntVar(&f.recipe.MaxChars, "max-chars", 0, "cut the start of a prompt until the text has `N` characters; never the response")
	flags.BoolVar(&f.config.AllowTruncation, "allow-truncation", false, "accept text that the server cuts short, though the response is lost")
	flags.IntVar(&f.recipe.Dimensions, "dimensions", 0, "ask the server for vectors of `N` values, from a model that can shorten them")
	flags.IntVar(&f.config.BatchSize, "batch-size", 32, "send up to `N` texts in a request; with 1, embed adds each row's tokens")
	flags.IntVar(&f.config.Concurrency, "concurrency", concurrency, "keep up to `N` requests to the embedding server under way")
	flags.IntVar(&f.config.Retries, "retries", retries, "repeat a failed request to the embedding server up to `N` times")
	flags.DurationVar(&f.config.Timeout, "timeout", 2*time.Minute, "longest `TIME` for one request")
	completeWith(c, "pooling", "mean", "last-token", "cls")
}

// embedder follows the flags, and where they are silent the recipe of a model.
func (f *endpointFlags) embedder(c *cobra.Command, check *embeddingCheck, trained embed.Recipe) (embed.Embedder, error) {
	if f.recipe.Template == "apart" {
		f.recipe.Template = embed.ApartTemplate
	}
	r := embed.Recipe{
		Model: cmp.Or(f.recipe.Model, trained.Model), Pooling: cmp.Or(f.recipe.Pooling, trained.Pooling),
		Template:   cmp.Or(strings.ReplaceAll(f.recipe.Template, `\n`, "\n"), trained.Template, embed.DefaultTemplate),
		Normalized: cmp.Or(f.recipe.Normalized, trained.Normalized), MaxChars: cmp.Or(f.recipe.MaxChars, trained.MaxChars),
		Dimensions: cmp.Or(f.recipe.Dimensions, trained.Dimensions), Compared: trained.Compared,
	}
	if r.Dimensions > 0 && trained.Model == "" { // Infinity cuts a unit vector, and does not normalise it again
		r.Normalized = "true"
	}
	if check.allow && r.Normalized == "false" {
		r.Normalized = "" // take what the server gives
	}
	config := f.config
	config.Model, config.Dimensions, config.Key = r.Model, r.Dimensions, os.Getenv(config.KeyName)
	config.Raw = trained.Normalized == "false" && r.Normalized != "true"
	config.Note = func(text string) { note(c, "%s", text) }
	switch pooling := f.recipe.Pooling; {
	case r.Model == "":
		return embed.Embedder{}, fault.Badf("name the server's model with --embedding-model")
	case pooling != "" && pooling != "mean" && pooling != "last-token" && pooling != "cls":
		return embed.Embedder{}, fault.Badf("--pooling %q is not mean, last-token or cls", pooling)
	case r.LocalOnly() != "" && !check.allow:
		return embed.Embedder{}, fault.Badf("the model was trained on %s, which a server does not give: leave out --endpoint, or embed with pluralrm-embed --like, "+
			"or give --%s if yours does", r.LocalOnly(), allowMismatchFlag)
	case config.Key == "" && config.KeyName != defaultKeyName: // the value is not shown: it may be the key itself
		return embed.Embedder{}, fault.Badf("the variable that --api-key-env names is not set; give its name, without a $")
	}
	said := r
	said.Probe = trained.Probe // so that the server's name for the model does not count; Embedder.Probe checks the vectors
	if err := cmp.Or(r.Check(), check.add(c, embed.Origin{Name: "this command", Recipe: said})); err != nil {
		return embed.Embedder{}, err
	}
	if !check.allow {
		r = said
	}
	client, err := embed.NewClient(config)
	return embed.Embedder{Client: client, Recipe: r}, err
}

// registerLocal adds the flags of commands that also embed with a local model.
func (f *endpointFlags) registerLocal(c *cobra.Command) {
	c.Flags().StringVar(&f.device, "device", "", "run a local embedding model on this `DEVICE`, such as cuda:1 (default: cuda if there is one, else cpu)")
	c.Flags().StringVar(&f.dtype, "dtype", "", "run a local embedding model in this `TYPE`: float32, bfloat16 or float16 (default: auto, the fastest that keeps the ranking)")
	c.Flags().BoolVar(&f.trustRemoteCode, "trust-remote-code", false, "let a local embedding model run the Python code that comes with it")
}

// asksForText reports whether any flag says how to embed.
func (f *endpointFlags) asksForText() bool {
	return f.config.Endpoint+f.device+f.dtype != "" || f.recipe != embed.Recipe{}
}

// forModel returns what embeds text as m's training data was: the server that
// the flags name, or else the local model that m's card does.
func (f *endpointFlags) forModel(c *cobra.Command, check *embeddingCheck, path string, m *model.Model) (*embed.Embedder, error) {
	trained := embed.FromCard(m.Card().Embedding)
	if f.config.Endpoint != "" {
		if f.device+f.dtype != "" {
			return nil, fault.Badf("--device and --dtype are for a local model, and --endpoint names a server; keep one")
		}
		embedder, err := f.embedder(c, check, trained)
		if err == nil && cmp.Or(trained.Template, f.recipe.Template) == "" {
			return nil, fault.Badf("%s does not say what text was embedded: give --template, such as '{prompt}\\n\\n{response}' or '{response}'", path)
		}
		embedder.Dim = m.Dim()
		return &embedder, err
	}
	if !trained.IsLocal() || f.recipe != (embed.Recipe{Model: f.recipe.Model}) {
		return nil, fault.Badf("to embed text for %s in this way, name the embedding server with --endpoint URL", path)
	}
	flags := []string{"--like=" + path}
	for _, flag := range [][2]string{{"--embedding-model=", f.recipe.Model}, {"--device=", f.device}, {"--dtype=", f.dtype}} {
		if flag[1] != "" {
			flags = append(flags, flag[0]+flag[1])
		}
	}
	if f.trustRemoteCode {
		flags = append(flags, "--trust-remote-code")
	}
	local, err := embed.NewLocal(flags, c.ErrOrStderr())
	return &embed.Embedder{Local: local, Dim: m.Dim()}, err
}
