"""The fold: whatever the bus does to messages, a picture that counts as whole was once true."""

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from gatewright.model.messages.events import KindStatus, Marker
from gatewright.model.messages.snapshot import Snapshot
from gatewright.model.registry.kinds import GATEWAY_CLASS as KIND
from tests.unit.wire_model import Publisher, deliver

seeded = settings(
    max_examples=150, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
edits = st.tuples(st.sampled_from("abc"), st.none() | st.integers(0, 3))
stories = st.lists(edits | edits | st.sampled_from(["beat", "relist", "restart"]), max_size=15)


class Story:
    def __init__(self, *events):
        self.now, self.states = {}, [{}]
        self.watcher = Publisher([KIND], lambda kind: self.now)
        self.tell(*events)

    def tell(self, *events):
        for event in events:
            if event == "relist":
                self.watcher.relist(KIND)
            elif isinstance(event, str):
                getattr(self.watcher, event)()
            else:
                key, value = ("", event[0]), event[1]
                self.now = {at: obj for at, obj in (self.now | {key: value and {"value": value}}).items() if obj}
                self.states.append(self.now)
                self.watcher.watch()


def known(snapshot):
    return snapshot.sync(KIND, now=0).known


def synced(story):
    snapshot = Snapshot()
    story.watcher.flush(snapshot)
    assert known(snapshot)
    return snapshot


@seeded
@given(stories, st.data())
def test_a_whole_picture_was_once_true_and_one_resync_brings_the_present(events, data):
    story, snapshot, rebuilt = Story(*events), Snapshot(), {}

    def follow(deltas):
        for delta in deltas:
            assert rebuilt.pop(delta.key, None) == delta.old
            rebuilt.update({delta.key: delta.new} if delta.new else {})
        assert rebuilt == snapshot.objects(KIND)

    sent, story.watcher.outbox = story.watcher.outbox, []
    for message in data.draw(st.lists(st.sampled_from(sent), max_size=3 * len(sent))):
        follow(deliver(snapshot, message))
        assert not known(snapshot) or snapshot.objects(KIND) in story.states
    follow(story.watcher.heal(snapshot))
    assert known(snapshot)
    assert snapshot.objects(KIND) == story.now


@seeded
@given(st.lists(edits, max_size=12), st.randoms(use_true_random=False))
def test_order_and_repeats_within_an_epoch_change_nothing(events, dice):
    story, snapshot = Story(*events), Snapshot()
    messages = story.watcher.outbox * 2
    dice.shuffle(messages)
    for message in messages:
        deliver(snapshot, message)
    assert known(snapshot)
    assert snapshot.objects(KIND) == story.now


@seeded
@given(stories)
def test_the_last_message_of_each_subject_is_enough_for_a_newcomer(events):
    story, snapshot = Story(*events), Snapshot()
    for message in story.watcher.stream.values():
        deliver(snapshot, message)
    assert known(snapshot)
    assert snapshot.objects(KIND) == story.now


def test_a_lost_update_is_noticed_although_the_count_agrees():
    story = Story(("a", 1))
    snapshot = synced(story)
    story.tell(("a", 2))
    story.watcher.outbox.clear()
    story.tell("beat")
    story.watcher.flush(snapshot)
    assert not known(snapshot)
    assert snapshot.mismatches() == {KIND.key: story.watcher.ledgers[KIND.key].epoch}


def test_a_new_list_is_swapped_in_whole_and_reports_only_what_differs():
    story = Story(("a", 1), ("b", 1), ("c", 1))
    snapshot, before = synced(story), story.now
    story.now = {("", "a"): {"value": 1}, ("", "b"): {"value": 2}}
    story.tell("restart")
    *changes, marker = story.watcher.outbox

    assert [delta for message in changes for delta in deliver(snapshot, message)] == []
    assert snapshot.objects(KIND) == before
    assert {delta.key[1]: delta.new for delta in deliver(snapshot, marker)} == {"b": {"value": 2}, "c": None}


def test_silence_makes_a_kind_failing_and_deletes_nothing():
    story = Story(("a", 1))
    snapshot = synced(story)
    assert snapshot.sync(KIND, now=15).known
    assert snapshot.sync(KIND, now=15.1) == ("failing", "the gateways watcher is silent")
    assert snapshot.objects(KIND) == story.now


def test_a_watcher_that_cannot_list_leaves_its_predecessors_objects_on_show():
    story, snapshot = Story(("a", 1)), Snapshot()
    deliver(snapshot, story.watcher.outbox[-1])
    failing = Marker(publisher="new", number=1, interval=5, kinds={KIND.key: KindStatus(state="failing", reason="403")})
    snapshot.mark("gateways", failing, heard_at=0)
    assert snapshot.sync(KIND, now=0) == ("failing", "403")
    assert snapshot.objects(KIND) == story.now


def test_nothing_is_known_before_the_first_marker():
    story, snapshot = Story(("a", 1)), Snapshot()
    deliver(snapshot, story.watcher.outbox[-1])
    assert not known(snapshot)


def test_deletions_are_forgotten_and_a_late_change_still_revives_nothing():
    story = Story(*((f"pod-{number}", value) for number in range(50) for value in (1, None)), ("a", 1), "beat")
    sent = list(story.watcher.outbox)
    snapshot = synced(story)
    assert len(snapshot._view(KIND.key).listing.serials) == 1
    assert [delta for message in sent for delta in deliver(snapshot, message)] == []
    assert known(snapshot)
