package code

import (
	"bytes"
	"compress/zlib"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
)

// maxUnpacked bounds what a few bytes of a data set can grow to.
const maxUnpacked = 1 << 30

// Bytes of the pickle format, as named in Python's pickletools.
const (
	opProto        = 0x80 // with 1 byte for the version
	opFrame        = 0x95 // with 8 bytes for a length
	opShortUnicode = 0x8c // with 1 byte for the length of the text
	opUnicode      = 'X'  // with 4 bytes for it
	opMemoize      = "\x94"
	opPutFirst     = "q\x00"
	opStop         = "."
)

// Base64 of zlib's header starts with e, which no JSON does.
var packedText = regexp.MustCompile(`^e[A-Za-z0-9+/]{3}`)

// unpacked returns the JSON in LiveCodeBench's private cases: base64 of zlib of a pickled string. Other text stays.
func unpacked(text string) (string, error) {
	if !packedText.MatchString(text) {
		return text, nil
	}
	reader, err := zlib.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(text)))
	var data []byte
	if err == nil {
		data, err = io.ReadAll(io.LimitReader(reader, maxUnpacked+1))
	}
	if err != nil {
		return "", fmt.Errorf("it is neither JSON nor compressed JSON: %w", err)
	}
	if len(data) > maxUnpacked {
		return "", errors.New("it unpacks to more than 1 GiB")
	}
	return loneString(data)
}

// loneString cuts the text out of a pickle that is one string and nothing else. Loading a pickle can run
// code, so this interprets nothing: it checks the few fixed bytes on either side of the text.
func loneString(pickle []byte) (string, error) {
	rest := bytes.NewBuffer(pickle)
	next := func(op byte, size int) []byte {
		if rest.Len() <= size || rest.Bytes()[0] != op {
			return nil
		}
		return rest.Next(1 + size)[1:]
	}
	next(opProto, 1)
	next(opFrame, 8)
	var length [4]byte
	field := next(opShortUnicode, 1)
	if field == nil {
		field = next(opUnicode, 4)
	}
	copy(length[:], field)
	text := rest.Next(int(binary.LittleEndian.Uint32(length[:])))
	ending := rest.String()
	if field == nil || ending != opMemoize+opStop && ending != opPutFirst+opStop {
		return "", errors.New("it is a pickle of something other than text, and pickles are never loaded")
	}
	return string(text), nil
}
