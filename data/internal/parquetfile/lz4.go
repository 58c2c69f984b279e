package parquetfile

import (
	"io"

	"github.com/apache/arrow/go/v17/parquet/compress"
	"github.com/pierrec/lz4/v4"
)

// lz4Raw is Parquet's number for what pyarrow and polars call "lz4".
const lz4Raw = compress.Compression(7)

func init() {
	if _, err := compress.GetCodec(lz4Raw); err != nil {
		compress.RegisterCodec(lz4Raw, lz4Blocks{})
	}
}

// lz4Blocks decodes the one common codec that the library lacks. Reading a page
// uses none of the other methods.
type lz4Blocks struct{ compress.Codec }

// Decode panics on a damaged block, as the library's own codecs do.
func (lz4Blocks) Decode(dst, src []byte) []byte {
	n, err := lz4.UncompressBlock(src, dst)
	if err == nil && n < len(dst) {
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		panic(err)
	}
	return dst
}
