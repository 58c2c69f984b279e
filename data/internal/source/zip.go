package source

import (
	"archive/zip"
	"errors"
	"io"
	"path"
	"slices"
	"strings"

	"pluralrm/data/internal/cell"
	"pluralrm/data/internal/tensorfile"
	"pluralrm/data/internal/textfile"
)

// openZip reads an xlsx workbook, an .npz file, or an archive of one table.
func (f *File) openZip(r *io.SectionReader, hints cell.Hints, depth int) (cell.Reader, error) {
	archive, err := zip.NewReader(r, r.Size())
	if err != nil {
		return nil, cell.Damagedf("%v", err)
	}
	members := slices.DeleteFunc(slices.Clone(archive.File), func(m *zip.File) bool {
		return m.FileInfo().IsDir() || strings.HasPrefix(m.Name, "__MACOSX/") || path.Base(m.Name) == ".DS_Store"
	})
	count := func(suffix string) (n int) {
		for _, m := range members {
			if strings.HasSuffix(m.Name, suffix) {
				n++
			}
		}
		return n
	}
	switch {
	case count("xl/workbook.xml") > 0:
		if r.Size() > cell.MaxPiece {
			return nil, errors.New("the workbook is too large; save the sheet as CSV")
		}
		return textfile.OpenWorkbook(r, hints)
	case count("data.pkl") > 0:
		return nil, errors.New("this is a PyTorch pickle, which only Python can read; save the tensors with safetensors.torch.save_file")
	case count(".npy") == len(members):
		return f.openArrays(r, members)
	case len(members) == 1:
		content, err := f.member(r, members[0])
		if err != nil {
			return nil, err
		}
		return f.detect(content, hints, depth+1)
	}
	return nil, errors.New("this archive holds several files; unpack it and name the ones to read, or save a spreadsheet as .xlsx or CSV")
}

func (f *File) openArrays(r *io.SectionReader, members []*zip.File) (cell.Reader, error) {
	const most = 100
	if len(members) > most {
		return nil, errors.New("it holds an array for each item; stack them into one of shape [rows, values]")
	}
	var tensors []*tensorfile.Tensor
	for _, m := range members {
		content, err := f.member(r, m)
		if err != nil {
			return nil, err
		}
		section, err := f.randomAccess(content)
		if err != nil {
			return nil, err
		}
		t, err := tensorfile.NumPy(strings.TrimSuffix(m.Name, ".npy"), section)
		if err != nil {
			return nil, err
		}
		tensors = append(tensors, t)
	}
	return tensorfile.New(tensors, nil)
}

// member returns a member's content, in place if it is not compressed.
func (f *File) member(r *io.SectionReader, m *zip.File) (io.Reader, error) {
	if m.Method == zip.Store {
		offset, err := m.DataOffset()
		if err == nil && m.CompressedSize64 > uint64(r.Size()) {
			err = cell.ErrCut
		}
		return io.NewSectionReader(r, offset, int64(m.CompressedSize64)), err
	}
	content, err := m.Open()
	if err == nil {
		f.closers = append(f.closers, content)
	}
	return content, err
}
