package source

import (
	"archive/zip"
	"bytes"
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"pluralrm/data/internal/tabular"
	"pluralrm/data/internal/tensorfile"
	"pluralrm/data/internal/textfile"
	"pluralrm/internal/seq"
)

const zipMagic = "PK\x03\x04"

// openZip reads an xlsx workbook, an .npz file, or an archive of one table.
func (f *File) openZip(r *io.SectionReader, hints tabular.Hints, depth int) (tabular.Reader, error) {
	archive, err := zip.NewReader(r, r.Size())
	if err != nil {
		return nil, tabular.Damagedf("%v", err)
	}
	members, count := membersOf(archive)
	switch {
	case count("xl/workbook.xml") > 0:
		if r.Size() > tabular.MaxPiece {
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
	return nil, errors.New("this archive holds several files; name it as a file that ends in .zip, or save a spreadsheet as .xlsx or CSV")
}

// membersOf returns an archive's files, and what counts those whose names end in a suffix.
func membersOf(archive *zip.Reader) ([]*zip.File, func(suffix string) int) {
	members := slices.DeleteFunc(slices.Clone(archive.File), func(m *zip.File) bool {
		return m.FileInfo().IsDir() || strings.HasPrefix(m.Name, "__MACOSX/") || path.Base(m.Name) == ".DS_Store"
	})
	return members, func(suffix string) int {
		return seq.Count(members, func(m *zip.File) bool { return strings.HasSuffix(m.Name, suffix) })
	}
}

// HoldsSeveral reports whether an archive is a folder of files, and not one table.
func HoldsSeveral(archive *zip.Reader) bool {
	members, count := membersOf(archive)
	return len(members) > 1 && count("xl/workbook.xml")+count("data.pkl") == 0 && count(".npy") < len(members)
}

// InZip reports whether a path leads into an archive.
func InZip(path string) bool {
	_, _, ok := withinZip(path)
	return ok
}

// withinZip cuts a path such as exports.zip/w1.csv into the archive and its member.
func withinZip(p string) (archive, member string, ok bool) {
	for archive = p; archive != filepath.Dir(archive); archive = filepath.Dir(archive) {
		if info, err := os.Stat(archive); err == nil {
			member, _ = filepath.Rel(archive, p)
			return archive, filepath.ToSlash(member), archive != p && info.Mode().IsRegular() && strings.EqualFold(filepath.Ext(archive), ".zip")
		}
	}
	return "", "", false
}

// Archives holds the lists of the zips whose members are read one by one.
type Archives map[string]*zip.Reader

// reopened reads the file at a path, and holds nothing that would need closing.
type reopened string

func (path reopened) ReadAt(p []byte, offset int64) (int, error) {
	file, err := os.Open(string(path))
	if err != nil {
		return 0, err
	}
	defer func() { _ = file.Close() }()
	return file.ReadAt(p, offset)
}

func (f *File) openMember(archives Archives, archive, name string) (io.Reader, error) {
	if archives[archive] == nil {
		info, err := os.Stat(archive)
		if err == nil {
			archives[archive], err = zip.NewReader(reopened(archive), info.Size())
		}
		if err != nil {
			return nil, CannotOpen(archive, err)
		}
	}
	member, err := archives[archive].Open(name)
	if err != nil {
		return nil, CannotOpen(f.Name, err)
	}
	f.closers = append(f.closers, member)
	if info, err := member.Stat(); err != nil || info.Size() > 1<<20 {
		return member, nil
	}
	content, err := io.ReadAll(member) // its size then spares the readers their large buffers
	if err != nil {
		return nil, CannotOpen(f.Name, err)
	}
	return io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content))), nil
}

func (f *File) openArrays(r *io.SectionReader, members []*zip.File) (tabular.Reader, error) {
	const most = 100
	if len(members) > most {
		return nil, errors.New("it holds an array for each item; stack them into one of shape [rows, values]")
	}
	var names []string
	var arrays []*io.SectionReader
	for _, m := range members {
		content, err := f.member(r, m)
		if err != nil {
			return nil, err
		}
		section, err := f.randomAccess(content)
		if err != nil {
			return nil, err
		}
		names, arrays = append(names, strings.TrimSuffix(m.Name, ".npy")), append(arrays, section)
	}
	return tensorfile.OpenNumPy(names, arrays)
}

// member returns a member's content, in place if it is not compressed.
func (f *File) member(r *io.SectionReader, m *zip.File) (io.Reader, error) {
	if m.Method == zip.Store {
		offset, err := m.DataOffset()
		if err == nil && m.CompressedSize64 > uint64(r.Size()) {
			err = tabular.ErrCut
		}
		return io.NewSectionReader(r, offset, int64(m.CompressedSize64)), err
	}
	content, err := m.Open()
	if err == nil {
		f.closers = append(f.closers, content)
	}
	return content, err
}
