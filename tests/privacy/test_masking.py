import json

import msgspec
import pytest
from pydantic import SecretStr

from inspector.analysis.routing.sentences import headline, plain
from inspector.analysis.state.state_diff import diff_step
from inspector.errors import InputError
from inspector.model.previews import MASK, preview
from inspector.model.values import Object, Typed, Unordered
from inspector.privacy.exposure import find_sensitive
from inspector.privacy.masking import Masker, mask
from inspector.privacy.unmasking import unmasked
from tests.analysis.helpers import build, decision_of, routed, visit_of

# Made up, and put together here so that no scanner takes this file for a leak.
KEY = "sk-" + "proj-a1B2c3D4e5F6g7H8i9J0"
SECRETS = [
    KEY,
    "ghp" + "_a1B2c3D4e5F6g7H8i9J0k1L2m3N4",
    "AKIA" + "A1B2C3D4E5F6G7H8",
    "eyJ" + "hbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2lnbmF0dXJl",
    "-----BEGIN RSA " + "PRIVATE KEY-----\nMIIB\n-----END RSA PRIVATE KEY-----",
]


@pytest.mark.parametrize("secret", SECRETS, ids=range(len(SECRETS)))
def test_a_secret_is_known_by_its_shape_inside_any_text(secret):
    assert mask({"note": f"Use {secret} today"}) == {"note": f"Use {MASK} today"}
    assert [found.path for found in find_sensitive({"note": [secret]})] == ["note[0]"]


def test_only_the_password_of_a_url_or_setting_is_masked():
    assert mask("postgresql://ada:p@ss@db/runs") == f"postgresql://ada:{MASK}@db/runs"
    assert mask('{"password": "hunter22"} Bearer abc123def456ghi') == f'{{"password": "{MASK}"}} Bearer {MASK}'


@pytest.mark.parametrize("name", ["api_key", "OPENAI_API_KEY", "accessToken", "X-Api-Key", "password", "Authorization"])
def test_a_secret_is_known_by_its_name(name):
    assert mask({"outer": {name: "anything"}}) == {"outer": {name: MASK}}


def test_harmless_values_are_not_even_copied():
    state = {
        "max_tokens": 100,
        "token_count": "12",
        "usage": {"input_tokens": 3},
        "next_page_token": "abc123def456",
        "has_password": "yes",
        "password": "",
        "text": "A task-oriented-dialogue-system on sk-learn-is-a-library at https://example.com:8080/a@b",
        "order": "4111111111111112",
        "id": "550e8400-e29b-41d4-a716-446655440000",
        "numbers": "0.4111111111111111 and 1700000000000 on 2024-01-15",
    }
    assert mask(state) is state
    assert find_sensitive(state) == []


def test_masking_keeps_types():
    state = {"o": Object("Login", {"token": "x"}, "app"), "s": Unordered([KEY]), "t": Typed("x", "SecretStr")}
    masked = mask(state)
    assert (masked["o"].kind, masked["o"]["token"]) == ("Login", MASK)
    assert isinstance(masked["s"], Unordered)
    assert (masked["t"].kind, masked["t"]) == ("SecretStr", MASK)


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("card 4111 1111 1111 1111.", "card number"),
        ("378282246310005", "card number"),
        ("SSN 123-45-6789", "US social security number"),
        ("GB82 WEST 1234 5698 7654 32", "bank account number"),
        ("身份证11010519491231002X号", "Chinese resident id"),
    ],
)
def test_personal_data_is_found(text, kind):
    assert [(found.kind, found.personal) for found in find_sensitive({"note": text})] == [(kind, True)]


def test_contact_details_are_found_only_when_asked_for():
    state = {"from": "ada@example.com", "call": "+44 20 7946 0958"}
    assert find_sensitive(state) == []
    assert [found.kind for found in find_sensitive(state, common=True)] == ["email address", "phone number"]


def test_every_value_that_a_path_ever_had_is_removed_from_every_copy(run):
    first, second = {"people": [{"name": 'Ada "A" Lovelace', "pin": 48213}]}, {"people": [{"name": "Bo"}]}
    recording = run.stock(build({"a": {"box": second, "score": SecretStr("open sesame")}}), {"box": first})
    masker = Masker(["box.people[*].name", "box.people[0].pin", "box.absent"])
    masker.learn(recording)
    assert (
        masker.text('Hi Ada "A" Lovelace, Bo and Bob: 48213, open sesame')
        == f"Hi {MASK}, {MASK} and Bob: {MASK}, {MASK}"
    )
    assert masker.text('"Ada \\"A\\" Lovelace"') == f'"{MASK}"'
    assert "Ada" not in masker.text(preview("x" * 20 + 'Ada "A" Lovelace', 34))
    assert masker.value({"copy": 48213, "Bo": 1, "n": 7}) == {"copy": MASK, MASK: 1, "n": 7}
    assert masker.unmatched == ["box.absent"]
    assert "Ada" not in repr(masker.record(diff_step(recording, visit_of(recording, "a").step)))


def test_a_decision_is_masked_by_the_paths_that_it_names(run):
    def admit(state):
        return "yes" if state["box"]["password"] == state["text"] else "no"

    decision = decision_of(run.recorded(routed(admit, {"box": {"password": "opensesame"}, "text": "opensesame"})))
    assert "opensesame" in plain(headline(decision))
    masked = Masker().record(decision)
    assert "opensesame" not in plain(headline(masked))
    assert msgspec.json.decode(msgspec.json.encode(masked), type=type(decision)).targets == ("yes",)


@pytest.mark.parametrize("path", ["", "a..b"])
def test_a_bad_path_is_refused(path):
    with pytest.raises(InputError):
        Masker([path])


def test_a_secret_is_found_in_an_error_that_escaped_it_twice():
    state = {"password": 'it\'s "mine"\nhunter2'}
    masker = Masker()
    masker.learn_value(state)
    assert "hunter2" not in masker.text(repr(RuntimeError(str(state))))


FORM = {"api_key": "hunter2hunter2", "n": 1, "users": [{"name": name, "password": name * 8} for name in "ab"]}


def test_secrets_left_alone_in_a_form_are_put_back():
    masked = mask(FORM)
    assert unmasked(json.loads(json.dumps(masked)), masked, FORM) == FORM
    edited = masked | {"n": 2, "users": [*masked["users"], "c"]}
    assert unmasked(edited, masked, FORM) == FORM | {"n": 2, "users": [*FORM["users"], "c"]}
    assert unmasked({"api_key": "new"}, masked, FORM) == {"api_key": "new"}


@pytest.mark.parametrize(
    "edit",
    [
        lambda masked: {"api_key": masked["api_key"] + "x"},
        lambda masked: {"key": masked["api_key"]},
        lambda masked: {"users": masked["users"][1:]},
        lambda masked: {"users": masked["users"][::-1]},
    ],
)
def test_a_mask_that_was_changed_or_moved_is_refused(edit):
    masked = mask(FORM)
    with pytest.raises(InputError, match="masked secret"):
        unmasked(edit(masked), masked, FORM)


def test_a_secret_that_is_a_key_is_masked_in_a_comparison_for_equality(run):
    def route(state):
        return "yes" if state["table"][state["box"]["api_key"]] == 5 else "no"

    decision = decision_of(run.recorded(routed(route, {"box": {"api_key": KEY}, "table": {KEY: 5}})), "decide")
    masker = Masker()
    masker.learn_value({"api_key": KEY})
    assert KEY in plain(headline(decision))
    assert KEY not in repr(masker.record(decision))
