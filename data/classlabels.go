package data

import (
	"encoding/json"
	"slices"
	"strings"

	"pluralrm/data/internal/tabular"
	"pluralrm/internal/cell"
)

// classLabels returns, by column, the features that hold a ClassLabel in a file that datasets wrote.
func classLabels(header *tabular.Header) map[int]any {
	var stored struct {
		Info struct{ Features map[string]json.RawMessage }
	}
	_ = json.Unmarshal([]byte(header.Metadata["huggingface"]), &stored) // most files have none
	features := map[int]any{}
	for name, raw := range stored.Info.Features {
		var feature any
		if c := slices.Index(header.Columns, name); c >= 0 && strings.Contains(string(raw), `"ClassLabel"`) && json.Unmarshal(raw, &feature) == nil {
			features[c] = feature
		}
	}
	return features
}

// withoutUnlabelled makes null each ClassLabel of -1, which is how datasets stores no label.
func withoutUnlabelled(v cell.Value, feature any) cell.Value {
	if list, ok := feature.([]any); ok && len(list) > 0 {
		return withoutUnlabelled(v, list[0])
	}
	fields, _ := feature.(map[string]any)
	if fields["_type"] != nil && fields["feature"] != nil {
		return withoutUnlabelled(v, fields["feature"])
	} else if fields["_type"] == "ClassLabel" && v.Kind == cell.Int && v.N == -1 {
		return cell.Value{Name: v.Name}
	}
	for k, item := range v.Items {
		if v.Kind == cell.Record {
			feature = fields[item.Name]
		}
		v.Items[k] = withoutUnlabelled(item, feature)
	}
	return v
}
