import pytest

from pluralrm import keywords


@pytest.mark.usefixtures("binary")
@pytest.mark.parametrize(
    ("said", "want"),
    [
        ("give --lower-is-better, or not", "give lower_is_better=True, or not"),
        ("give --no-groups to train", "give no_groups=True to train"),
        ("use --likelihood ordinal.", "use likelihood='ordinal'."),
        ("leave --likelihood out", "leave likelihood= out"),
        ("with --column prompt=ask; or", "with column='prompt=ask'; or"),
        ("--score-columns 'r*' or --epochs 20", "score_columns='r*' or epochs=20"),
        ("name it with --group-by COLUMN", "name it with group_by=COLUMN"),
        ("--hidden must be 1 or more", "hidden= must be 1 or more"),
        ('row 3 holds "--hidden" and --nothing', 'row 3 holds "--hidden" and --nothing'),
        ("run pluralrm split DATA --seed 1", "run pluralrm split DATA --seed 1"),
    ],
)
def test_a_message_names_the_python_argument(said, want):
    assert keywords.of("train")(said) == want
