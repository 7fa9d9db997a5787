package code

import (
	"bytes"
	"compress/zlib"
	"encoding/base64"
	"os/exec"
	"strings"
	"testing"
)

func pack(t *testing.T, pickle []byte) string {
	t.Helper()
	var packed bytes.Buffer
	writer := zlib.NewWriter(&packed)
	if _, err := writer.Write(pickle); err != nil {
		t.Fatal(err)
	}
	if err := writer.Close(); err != nil {
		t.Fatal(err)
	}
	return base64.StdEncoding.EncodeToString(packed.Bytes())
}

// pickled returns what Python's pickle.dumps makes of some arguments.
func pickled(t *testing.T, arguments string) []byte {
	t.Helper()
	script := "import pickle, sys; sys.stdout.buffer.write(pickle.dumps(" + arguments + "))"
	pickle, err := exec.Command(newChecker(t).Python.Executable, "-S", "-c", script).Output()
	if err != nil {
		t.Fatal(err)
	}
	return pickle
}

func TestPackedTextIsRead(t *testing.T) {
	// Python frames short, middling and long strings differently.
	for arguments, length := range map[string]int{
		"'é' * 3": 3, "'é' * 300": 300, "'é' * 70_000": 70_000, "'é' * 300, 3": 300, "'é' * 300, 5": 300,
	} {
		text, err := unpack(pack(t, pickled(t, arguments)))
		if err != nil || text != strings.Repeat("é", length) {
			t.Errorf("%s: got %d bytes, %v", arguments, len(text), err)
		}
	}
}

func TestOtherPicklesAreRefused(t *testing.T) {
	whole := pickled(t, "'some text'")
	for name, pickle := range map[string][]byte{
		"a list":     pickled(t, "['text']"),
		"a function": pickled(t, "print"),
		"a cut one":  whole[:len(whole)-4],
		"two":        append(whole[:len(whole):len(whole)], whole...),
	} {
		text, err := unpack(pack(t, pickle))
		if err == nil || !strings.Contains(err.Error(), "never loaded") {
			t.Errorf("%s: got %q, %v", name, text, err)
		}
	}
}

func TestPackedPrivateCasesCount(t *testing.T) {
	private := pack(t, pickled(t, `'[{"input": "21", "output": "42", "testtype": "stdin"}]'`))
	row := `{"public_test_cases": "[{\"input\": \"2\", \"output\": \"4\", \"testtype\": \"stdin\"}]",
		"private_test_cases": "` + private + `", "metadata": "{}"}`
	expectPassed(t, row, "print(2 * int(input()))", 2, 2)
	expectPassed(t, row, "print(4)", 1, 2)
}
