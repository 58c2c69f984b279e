package report

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
)

type object = map[string]any

// A browser is one headless process with one tab, driven by WebDriver BiDi.
type browser struct {
	socket  *websocket.Conn
	calls   int
	context string
	// faults holds what the page wrote to the console, threw or asked for.
	faults []string
}

// launchers start each browser, or skip where it is absent.
var launchers = map[string]func(testing.TB) *browser{"chromium": startChromium, "firefox": startFirefox}

func findProgram(tb testing.TB, names ...string) string {
	tb.Helper()
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	tb.Skipf("none of %q is on PATH", names)
	return ""
}

func startChromium(tb testing.TB) *browser {
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--process-per-site", "--disable-features=BackForwardCache,RenderDocument,SpareRendererForSitePerProcess,WebUIOmniboxPopup,WebUIOmniboxAimPopup",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	binary := findProgram(tb, cmp.Or(os.Getenv("PLURALRM_BROWSER"), "chromium"), "chromium-browser", "google-chrome", "chrome")
	driver := exec.Command(findProgram(tb, "chromedriver"), "--port=0")
	return connect(tb, driver, `successfully on port (\d+)`, object{"goog:chromeOptions": object{"binary": binary, "args": args}})
}

// firefoxPreferences turn off what the remote agent leaves on of the background networking, and every look-up of a name.
const firefoxPreferences = `
user_pref("network.dns.disabled", true);
user_pref("network.proxy.type", 0);
user_pref("network.captive-portal-service.enabled", false);
user_pref("network.connectivity-service.enabled", false);
user_pref("app.normandy.enabled", false);
user_pref("browser.region.update.enabled", false);
user_pref("browser.newtabpage.enabled", false);
user_pref("browser.download.alwaysOpenPanel", false);
user_pref("browser.download.panel.shown", true);
user_pref("dom.ipc.processPrelaunch.enabled", false);
user_pref("dom.push.connection.enabled", false);
user_pref("media.gmp-manager.updateEnabled", false);
`

func startFirefox(tb testing.TB) *browser {
	binary, profile := findProgram(tb, "firefox-esr", "firefox"), tb.TempDir()
	if err := os.WriteFile(filepath.Join(profile, "user.js"), []byte(firefoxPreferences), 0o600); err != nil {
		tb.Fatal(err)
	}
	program := exec.Command(binary, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0")
	program.Env = append(os.Environ(), "HOME="+profile)
	return connect(tb, program, `listening on ws://127\.0\.0\.1:(\d+)`, object{})
}

// connect starts a program, reads its port from what it prints, and opens a session.
func connect(tb testing.TB, program *exec.Cmd, announces string, capabilities object) *browser {
	output := must(program.StdoutPipe())
	program.Stderr = program.Stdout
	if err := program.Start(); err != nil {
		tb.Fatal(err)
	}
	stuck := time.AfterFunc(3*time.Minute, func() { _ = program.Process.Kill() })
	tb.Cleanup(func() { _ = program.Process.Kill(); _ = program.Wait() })
	var said, port string
	for lines := bufio.NewScanner(output); port == "" && lines.Scan(); said += lines.Text() + "\n" {
		if found := regexp.MustCompile(announces).FindStringSubmatch(lines.Text()); found != nil {
			port = found[1]
		}
	}
	if stuck.Stop(); port == "" {
		tb.Fatalf("%s did not start: %s", program.Path, said)
	}
	closed := make(chan bool)
	go func() { _, _ = io.Copy(io.Discard, output); close(closed) }()
	socket, _, err := websocket.Dial(tb.Context(), "ws://127.0.0.1:"+port+"/session", nil)
	if err != nil {
		tb.Fatal(err)
	}
	socket.SetReadLimit(-1)
	b := &browser{socket: socket}
	b.call(tb, "session.new", object{"capabilities": object{"alwaysMatch": capabilities}}, nil)
	tb.Cleanup(func() {
		_ = b.try("browser.close", object{}, nil) // the answer may be lost with the browser
		_ = socket.CloseNow()
		if len(capabilities) > 0 { // a driver outlives its browser
			_ = program.Process.Kill()
		}
		select {
		case <-closed:
		case <-time.After(30 * time.Second):
		}
	})
	var created struct{ Context string }
	b.call(tb, "browsingContext.create", object{"type": "tab"}, &created) // in the first one, the address bar has the keyboard
	b.context = created.Context
	b.call(tb, "session.subscribe", object{"events": []string{"log.entryAdded"}, "contexts": []string{b.context}}, nil)
	// The page's policy allows no request, so any that it makes is a violation.
	b.call(tb, "script.addPreloadScript", object{
		"functionDeclaration": `() => addEventListener("securitypolicyviolation", (event) => console.error(event.violatedDirective, event.blockedURI))`,
	}, nil)
	return b
}

// try sends a command and waits for its result, noting the events that come first.
func (b *browser) try(method string, params object, result any) error {
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	defer cancel()
	b.calls++
	err := wsjson.Write(ctx, b.socket, object{"id": b.calls, "method": method, "params": params})
	for err == nil {
		var reply struct {
			ID                     int
			Method, Error, Message string
			Result                 json.RawMessage
			Params                 struct{ Text string }
		}
		switch err = wsjson.Read(ctx, b.socket, &reply); {
		case reply.Method == "log.entryAdded":
			b.faults = append(b.faults, reply.Params.Text)
		case reply.Error != "":
			return fmt.Errorf("%s: %s", reply.Error, reply.Message)
		case reply.ID == b.calls && result != nil:
			return json.Unmarshal(reply.Result, result)
		case reply.ID == b.calls:
			return nil
		}
	}
	return err
}

func (b *browser) call(tb testing.TB, method string, params object, result any) {
	tb.Helper()
	if err := b.try(method, params, result); err != nil {
		tb.Fatalf("%s: %v; the page said %s", method, err, strings.Join(b.faults, "; "))
	}
}
