package cmd

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// TestStudy runs the commands of docs/guide/crehate.md, and checks what the page says of their output.
func TestStudy(t *testing.T) {
	folder := os.Getenv("PLURALRM_DATA")
	if folder == "" {
		t.Skip("set PLURALRM_DATA to the folder of the public data sets")
	}
	page, err := os.ReadFile("../docs/guide/crehate.md")
	dir := t.TempDir()
	for _, name := range []string{"crehate.arrow", "as-published/CREHate_raw_annotations.csv"} {
		err = errors.Join(err, os.Symlink(filepath.Join(folder, name), filepath.Join(dir, filepath.Base(name))))
	}
	if err != nil {
		t.Fatal(err)
	}
	var all []byte
	for _, line := range regexp.MustCompile(`(?m)^pluralrm (.*)$`).FindAllSubmatch(page, -1) {
		command := exec.CommandContext(t.Context(), "pluralrm", strings.Fields(string(line[1]))...)
		command.Dir = dir
		out, err := command.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", line[0], err, out)
		}
		all = append(all, out...)
	}
	for _, want := range []string{
		`offsets +0\.0[67]`, `annotators, 4% .* lies between these groups`, `nationality +1,062 +0\.5 \(.*\) +3\.8 \(`, `ethnicity +1,061 +0\.1 \(.*\) +3\.0 \(`,
		`not shown to differ in viewpoint`, `Groups differ on 0 of 1580 prompts`,
	} {
		if !regexp.MustCompile(want).Match(all) {
			t.Errorf("nothing matches %s in\n%s", want, all)
		}
	}
}
