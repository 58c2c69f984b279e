module pluralrm/internal/base/kernel/_gen

go 1.26.0
