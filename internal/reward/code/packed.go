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

// maxUnpacked limits the decompressed size in bytes, so that a zip bomb in a data set cannot exhaust memory.
const maxUnpacked = 1 << 30

// Bytes of the pickle format, as named in Python's pickletools.
const (
	opProto        = 0x80 // 1 byte with the version follows
	opFrame        = 0x95 // 8 bytes with the frame's length follow
	opShortUnicode = 0x8c // 1 byte with the text's length follows
	opUnicode      = 'X'  // 4 bytes with the text's length follow
	opMemoize      = "\x94"
	opPutFirst     = "q\x00"
	opStop         = "."
)

// packedText matches the start of zlib's data in base64. Such data starts with the letter e, and JSON never does.
var packedText = regexp.MustCompile(`^e[A-Za-z0-9+/]{3}`)

// unpack returns the JSON in LiveCodeBench's private cases, which are a string that was pickled, compressed
// with zlib and written in base64. It returns any other text as it is.
func unpack(text string) (string, error) {
	if !packedText.MatchString(text) {
		return text, nil
	}
	pickle, err := decompress(text)
	if err != nil {
		return "", fmt.Errorf("it is neither JSON nor compressed JSON: %w", err)
	}
	if len(pickle) > maxUnpacked {
		return "", errors.New("it unpacks to more than 1 GiB")
	}
	return pickledString(pickle)
}

// decompress decodes base64 and then zlib. It stops one byte beyond maxUnpacked, so that the caller can detect data
// that is too large.
func decompress(encoded string) ([]byte, error) {
	reader, err := zlib.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(encoded)))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(reader, maxUnpacked+1))
}

// pickledString returns the text of a pickle that is one string and nothing else. Loading a pickle can run
// code, so this interprets nothing. It only checks the few fixed bytes on either side of the text.
func pickledString(pickle []byte) (string, error) {
	rest := bytes.NewBuffer(pickle)
	// take consumes an opcode and returns its argument, or returns nil if another opcode comes next.
	take := func(opcode byte, argumentBytes int) []byte {
		if rest.Len() <= argumentBytes || rest.Bytes()[0] != opcode {
			return nil
		}
		return rest.Next(1 + argumentBytes)[1:]
	}
	take(opProto, 1)
	take(opFrame, 8)
	lengthBytes := take(opShortUnicode, 1)
	if lengthBytes == nil {
		lengthBytes = take(opUnicode, 4)
	}
	var length [4]byte
	copy(length[:], lengthBytes)
	text := rest.Next(int(binary.LittleEndian.Uint32(length[:])))
	trailer := rest.String()
	endsAfterText := trailer == opMemoize+opStop || trailer == opPutFirst+opStop
	if lengthBytes == nil || !endsAfterText {
		return "", errors.New("it is a pickle of something other than text, and pickles are never loaded")
	}
	return string(text), nil
}
