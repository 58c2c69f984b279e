package cmd

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"pluralrm/cmd/internal/embed"
	"pluralrm/cmd/internal/serve"
	"pluralrm/internal/chat"
	"pluralrm/internal/fault"
)

type serveFlags struct {
	input    inputFlags // only its columns and its check
	reward   rewardFlags
	audience audienceFlags
	endpoint endpointFlags
	config   serve.Config

	listen, onBadRow, precision string
	chatTemplate                string
	strip                       []string
	maxBodyMB                   uint16
}

const tokenName = "PLURALRM_SERVE_TOKEN"

func newServeCommand() *cobra.Command {
	var f serveFlags
	c := &cobra.Command{
		Use:   "serve MODEL",
		Short: "Answer HTTP requests for scores, rankings and rewards",
		Long: `Serve loads a model once and answers:

  POST /v1/score    {"items": [rows]} or an Arrow table: score's rows, with reward
  POST /v1/rank     the same, ordered within each prompt
  POST /get_reward  the remote reward model of OpenRLHF and of slime
  GET  /healthz, /metrics, /openapi.json

Rows hold embeddings, or text, which is embedded as the model's training data
was. A local embedding model is loaded at the first text, or at the start if
--device, --dtype or --embedding-model is given. For a server, give --endpoint.

Junk, empty responses and unfinished reasoning get the floor. A request can
change the reward in its query, as in /v1/rank?by=quantile=0.1&top=1.

If ` + tokenName + ` is set, clients must send it as a bearer token.
On SIGTERM the server finishes the requests under way, and then exits.`,
		Example: `  pluralrm serve model.safetensors
  curl localhost:8700/v1/score -d '{"items": [{"prompt": "Why tea?", "response": "It is warm."}]}'
  pluralrm serve model.safetensors --jury jury.csv --annotator-column user
  pluralrm serve model.safetensors --endpoint http://localhost:8080/v1 --by quantile=0.1`,
		Args: cobra.MatchAll(needs(1, "a model", "model.safetensors"), cobra.MaximumNArgs(1)),
		RunE: func(c *cobra.Command, args []string) error { return f.run(c, args[0]) },
	}
	flags := c.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.listen, "listen", "127.0.0.1:8700", "`ADDRESS` to listen on; 0.0.0.0:8700 is open to other machines, and port 0 picks a free one")
	f.reward.register(c)
	flags.BoolVar(&f.config.Standardize, "standardize", false, "give rewards in standard deviations of the training ratings, from their mean (default: only for OpenRLHF, and only if it would clip them)")
	flags.StringVar(&f.chatTemplate, "chat-template", "auto", "the policy's `TEMPLATE`, for /get_reward to undo: "+strings.Join(chat.TemplateNames(), ", ")+", or text with {prompt} and {response}")
	flags.StringSliceVar(&f.strip, "strip", nil, "`PARTS` of a rollout that raters never saw, and /get_reward leaves out: system, reasoning")
	f.audience.register(c)
	registerAudienceColumns(c, &f.config.GroupColumn, &f.config.AnnotatorColumn)
	f.audience.registerMix(c)
	flags.StringArrayVar(&f.input.columns, "column", nil, "read a standard column from another: `NAME=COLUMN`, as in embedding=vec (repeatable)")
	flags.StringVar(&f.onBadRow, "on-bad-row", "stop", "`ACTION` at a bad row: stop to refuse the request, or null to answer it with an error, and in /get_reward with the floor")
	flags.StringVar(&f.precision, "precision", "f32", "`TYPE` of the first layer's arithmetic: f32, or bf16, which is faster and less exact")
	flags.Uint16Var(&f.maxBodyMB, "max-body", 32, "refuse a request of more than `N` MiB")
	flags.IntVar(&f.config.MaxItems, "max-items", 16384, "refuse a request of more than `N` items")
	flags.IntVar(&f.config.MaxRequests, "max-requests", 1024, "answer 429 while `N` requests are under way")
	f.endpoint.registerLocal(c)
	f.endpoint.register(c, 16, 3)
	f.input.check.register(c)
	completeWith(c, "on-bad-row", "stop", "null")
	completeWith(c, "chat-template", chat.TemplateNames()...)
	completeWith(c, "strip", "system", "reasoning")
	completeWith(c, "precision", "f32", "bf16")
	return c
}

func (f *serveFlags) run(c *cobra.Command, path string) error {
	if err := f.configure(c, path); err != nil {
		return err
	}
	server, err := serve.New(f.config)
	if err != nil {
		return err
	}
	if f.config.Embedder != nil {
		defer f.config.Embedder.Local.Close()
	}
	if f.endpoint.asksForText() {
		if err := server.Probe(c.Context()); errors.Is(err, embed.ErrOtherKind) || err != nil && f.config.Embedder.Local != nil {
			return err
		} else if err != nil { // it may be starting too
			warn(c, "text cannot be scored yet: "+err.Error())
		}
	}
	listener, err := net.Listen("tcp", f.listen)
	if err != nil {
		return fault.Badf("%w; give --listen another HOST:PORT", err)
	}
	if !listener.Addr().(*net.TCPAddr).IP.IsLoopback() && f.config.Token == "" {
		warn(c, "anyone who can reach this machine can use the server; set "+tokenName+" to ask for a token")
	}
	if err := checkStrict(c); err != nil {
		return errors.Join(err, listener.Close())
	}
	fmt.Fprintf(c.ErrOrStderr(), "listening on http://%s\n", listener.Addr())
	if err := server.Serve(c.Context(), listener); err != nil {
		return err
	}
	// SIGTERM is how a server is meant to end, and Ctrl-C is an interrupt as ever.
	if cause := context.Cause(c.Context()); strings.Contains(cause.Error(), os.Interrupt.String()) {
		return cause
	}
	fmt.Fprintln(c.ErrOrStderr(), "drained and stopped")
	return nil
}

func (f *serveFlags) policy() (p chat.Policy, err error) {
	for _, part := range f.strip {
		if part != "system" && part != "reasoning" {
			return p, fault.Badf("--strip %q is neither system nor reasoning", part)
		}
	}
	p.StripSystem, p.StripReasoning = slices.Contains(f.strip, "system"), slices.Contains(f.strip, "reasoning")
	if p.Template, err = chat.ParseTemplate(strings.ReplaceAll(f.chatTemplate, `\n`, "\n")); err != nil {
		return p, fmt.Errorf("--chat-template: %w", err)
	}
	return p, nil
}

func (f *serveFlags) configure(c *cobra.Command, path string) (err error) {
	config, check := &f.config, &f.input.check
	if config.Scoring, err = f.reward.options(c, f.precision, check); err != nil {
		return err
	}
	if config.Scoring.ErrorColumn, err = keepsBadRows(f.onBadRow); err != nil {
		return err
	}
	config.Scoring.AllowUnknown, config.UnitsChosen = allowsUnknown(c), c.Flags().Changed("standardize")
	if config.Policy, err = f.policy(); err != nil {
		return err
	}
	if config.Scoring.Audience, err = f.audience.weights(); err != nil {
		return err
	}
	if config.Model, err = f.audience.load(c, path, f.precision, check); err != nil {
		return err
	}
	if config.Scoring.Jury, err = f.audience.loadJury(c, config.Model); err != nil {
		return err
	}
	if config.Scoring.Mix, err = f.audience.loadMix(c, f.precision, check); err != nil {
		return err
	}
	f.input.recall(config.Model)
	read, err := f.input.options(c)
	if err != nil {
		return err
	}
	token, set := os.LookupEnv(tokenName)
	if config.Token = strings.TrimSpace(token); set && config.Token == "" {
		return fault.Badf("%s is set but empty; give it a token, or unset it to serve without one", tokenName)
	}
	config.Columns, config.MaxBody, config.Timeout = read.Columns, int64(f.maxBodyMB)<<20, f.endpoint.config.Timeout
	config.Fallback = withoutRatings(read).Fallback
	config.Log = func(text string) { warn(c, text) }
	if !check.allow {
		// Each request gets a check of its own, so that none binds the next.
		models := slices.Clip(slices.Clone(check.seen))
		config.CheckEmbedding = func(name string, metadata map[string]string) error {
			return (&embeddingCheck{seen: models}).addFile(c, name, metadata)
		}
	}
	if !f.endpoint.asksForText() && !embed.FromCard(config.Model.Card().Embedding).IsLocal() {
		return nil
	}
	if config.Embedder, err = f.endpoint.forModel(c, check, path, config.Model); err != nil && !f.endpoint.asksForText() {
		note(c, "requests must hold embeddings, since %v", err)
		config.Embedder, err = nil, nil
	}
	return err
}
