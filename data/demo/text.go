package demo

import "fmt"

// A reply is a response's text and how it is taken. In it, as in a prompt's
// text, * stands for the subject.
type reply struct {
	text   string
	stance stance
}

type prompt struct {
	text, subject string
	replies       []reply
}

var (
	excellent = stance{quality: 4.8}
	good      = stance{quality: 4}
	plain     = stance{quality: 3.2}
	weak      = stance{quality: 2}
	wrong     = stance{quality: 1.2}
	bold      = stance{quality: 3, taste: 1}
	joking    = stance{quality: 4.6, camp: -3.3}
	solemn    = stance{quality: 1.4, camp: 3.3}
	direct    = stance{quality: 3, pull: [2]float64{1, 0}}
	indirect  = stance{quality: 3, pull: [2]float64{-1, 0}}
	formal    = stance{quality: 3, pull: [2]float64{0, 1}}
	casual    = stance{quality: 3, pull: [2]float64{0, -1}}
)

var (
	people = []string{
		"my manager", "my neighbour", "my teacher", "my landlord", "my aunt", "my coach",
		"a colleague", "a client", "a classmate", "an old friend", "my host", "my mentor",
	}
	businesses = []string{
		"bakery", "bookshop", "bike shop", "tea room", "plant shop", "laundry",
		"pottery studio", "bowling alley", "toy shop", "noodle bar", "hat shop", "cinema",
	}
)

// templates are the prompts on which annotators differ, each with its subjects.
var templates = []struct {
	text     string
	subjects []string
	replies  []reply
}{
	{"How do I tell * that their plan has a flaw?", people, []reply{
		{"Say it outright: \"This will not work, and here is why.\"", direct},
		{"Praise the plan, then ask a question that lets them find it.", indirect},
		{"Ask for a quiet word, and bring a fix along with the flaw.", plain},
		{"Plans often have flaws.", wrong},
	}},
	{"How do I turn down an invitation from *?", people, []reply{
		{"Just say \"No, thank you.\" You need not give a reason.", direct},
		{"Say that it may be difficult, and trust them to understand.", indirect},
		{"Thank them, say that you cannot come, and offer another day.", plain},
		{"An invitation is a request to attend.", wrong},
	}},
	{"How should I open a message to *?", people, []reply{
		{"Use their title and family name, and ask after their health.", formal},
		{"\"Hi!\" and their first name, then straight to the point.", casual},
		{"Open it the way they opened their last one to you.", plain},
		{"With some words.", wrong},
	}},
	{"How should I thank * for a favour?", people, []reply{
		{"Send a handwritten letter with a carefully wrapped gift.", formal},
		{"A quick \"thanks, I owe you one\" is plenty.", casual},
		{"Tell them what a difference it made.", plain},
		{"Favours are helpful.", wrong},
	}},
	{"Write a slogan for my *.", businesses, []reply{
		{"Probably a *.", joking},
		{"A * of the highest standards, since its founding.", solemn},
		{"Your friendly local *.", plain},
		{"Insert slogan here.", wrong},
	}},
	{"What colour should I paint my *?", businesses, []reply{
		{"Hot pink, with lime green doors.", bold},
		{"Matt black all over, even the ceiling.", bold},
		{"Warm white, with one blue wall.", plain},
		{"Paint comes in tins.", wrong},
	}},
	{"What music should I play in my *?", businesses, []reply{
		{"Free jazz, from opening to closing.", bold},
		{"None at all. Let people hear themselves think.", bold},
		{"Something soft, without lyrics.", plain},
		{"Music is a kind of sound.", wrong},
	}},
	{"Suggest a mascot for my *.", businesses, []reply{
		{"A gloomy potato who would rather be at home.", joking},
		{"None. A mascot would cheapen an honest trade.", solemn},
		{"A cheerful cat.", plain},
		{"Yes, you could have a mascot.", wrong},
	}},
}

// conversions give the prompts on which annotators agree.
var conversions = []struct {
	small, large string
	factor       int
}{
	{"minutes", "hours", 60}, {"hours", "days", 24}, {"days", "weeks", 7}, {"months", "years", 12},
	{"centimetres", "metres", 100}, {"grams", "kilograms", 1000}, {"inches", "feet", 12}, {"bits", "bytes", 8},
}

func allPrompts() []prompt {
	var prompts []prompt
	for _, t := range templates {
		for _, subject := range t.subjects {
			prompts = append(prompts, prompt{t.text, subject, t.replies})
		}
	}
	for _, c := range conversions {
		for n := 2; n < 30; n++ {
			prompts = append(prompts, prompt{
				text:    "How many " + c.small + " are there in *?",
				subject: fmt.Sprint(n, " ", c.large),
				replies: []reply{
					{fmt.Sprintf("%d × %d = %d %s.", n, c.factor, n*c.factor, c.small), excellent},
					{fmt.Sprintf("%d.", n*c.factor), good},
					{"Quite a few. A calculator would tell you.", weak},
					{fmt.Sprintf("There are %d %s in *.", n+c.factor, c.small), wrong},
				},
			})
		}
	}
	return prompts
}
