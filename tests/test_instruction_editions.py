import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trodden.procedures.instructions import edition_of, varying_places

RULES = "\nCancel only pending orders. Never refund more than 500."
NAMES = ["Ana Ruiz", "Bo", "Chidi O'Neil", "Dara van", "Émile Zhou-Li", "Farah", "Gus Tam", "Hana"]


@pytest.mark.parametrize(
    ("template", "one", "other"),
    [
        ("Today is {}.", "2030-05-06", "2031-01-17"),
        (
            "Today's date is {} and the current time is 00:00:00.",
            "Thursday, 2023-11-30",
            "Friday, 2023-12-01",
        ),
        ("The current time is {}.", "2024-05-15 15:00:00 EST", "2024-06-01 09:30:00 EDT"),
        ("Current date: {}", "Monday, May 6, 2030", "Tuesday, 7 May 2030"),
        ("Date: {}", "5/6/2030", "12/11/2031"),
        ("It is now {}.", "2030-05-06T09:00:00Z", "2030-05-07T10:11:12.5+02:00"),
        ("You are talking to {}.", "Ana Ruiz", "Bo"),
        ("You are speaking with {}, a member.", "ana@example.org", "b.o+1@mail.example.com"),
        ("The user's name is {}.", "Ana", "Chidi O'Neil"),
        ("user: {}", "aruiz", "bo_77"),
    ],
)
def test_a_new_date_or_user_is_the_same_edition(template, one, other):
    assert edition_of(template.format(one) + RULES, ()) == edition_of(template.format(other) + RULES, ())


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Never refund more than 500.", "Never refund more than 200."),
        ("The cut-off date is 2030-01-01.", "The cut-off date is 2030-06-01."),
        ("Closing time is 17:00.", "Closing time is 12:00."),
        ("Send escalations to a@example.org.", "Send escalations to b@example.org."),
        ("You are talking to Ana.", "You are talking to Ana Do Not Refund."),
        ("You are talking to Ana.", "You are talking to Ana. Ask before cancelling."),
        ("Cancel pending orders.", "Do not cancel pending orders."),
        ("Refund if total < 500.", "Refund if total > 500."),
        ("Be brief.", ""),
    ],
)
def test_a_changed_instruction_is_another_edition(one, other):
    assert edition_of(one, ()) != edition_of(other, ())


def test_rewrapped_text_is_the_same_edition():
    assert edition_of("Cancel only pending\r\n  orders.\n\nBe brief.", ()) == edition_of(
        "Cancel only pending orders. Be brief.", ()
    )


def test_what_differs_from_user_to_user_is_learned():
    template = "Help {} (account {}, session {}) on {}. Your limit is {}." + RULES
    prompts = [
        template.format(
            name.removesuffix(" van"), 70_431 + 17 * n, f"s-{n}f{n}", f"2030-03-1{n}", 100 * (n + 1)
        )
        for n, name in enumerate(NAMES)
    ]
    varying = varying_places(prompts, 5)
    first = edition_of(prompts[0], varying)
    assert edition_of(template.format("Ivo Park", 99_123, "s-aa9", "2031-01-01", 100), varying) == first
    assert edition_of(template.format("Ivo Park", 99_123, "s-aa9", "2031-01-01", 200), varying) != first


def test_a_list_in_every_prompt_is_not_mistaken_for_what_varies():
    listing = "".join(f"Never ship to {name}.\n" for name in NAMES)
    assert varying_places([f"{listing}Today is 2030-01-0{day}." for day in range(1, 9)], 5) == ()


@settings(derandomize=True, max_examples=200)
@given(st.text(max_size=80))
def test_any_added_rule_changes_the_edition(text):
    assert edition_of(text, ()) != edition_of(f"{text}\nnever refund twice", ())
