import itertools
import re

from hypothesis import given
from hypothesis import strategies as st

from gateway.mqtt.topics import TopicTree, covers, overlaps

LEVELS = ["a", "b", "", "$x"]
topics = st.lists(st.sampled_from(LEVELS), min_size=1, max_size=3).map("/".join)
filters = st.builds(
    lambda levels, rest: "/".join(levels + rest),
    st.lists(st.sampled_from([*LEVELS, "+"]), max_size=3),
    st.sampled_from([[], ["#"]]),
).filter(bool)
ALL_TOPICS = [
    "/".join(levels) for n in range(1, 5) for levels in itertools.product([*LEVELS, "other"], repeat=n)
]


def matches(topic_filter, topic):
    """The standard's rules, said another way."""
    pattern = (
        topic_filter.replace("$", r"\$").replace("+", "[^/]*").replace("/#", "(/.*)?").replace("#", ".*")
    )
    return bool(re.fullmatch(pattern, topic)) and not (topic.startswith("$") and topic_filter[0] in "+#")


def tree_of(keys, removed):
    tree = TopicTree()
    for key in keys | removed:
        tree[key] = key
    for key in removed - keys:
        del tree[key]
    return tree


@given(st.sets(filters), st.sets(filters), topics)
def test_a_tree_of_filters_finds_each_match_once(stored, removed, topic):
    assert sorted(tree_of(stored, removed).filters_matching(topic)) == sorted(
        f for f in stored if matches(f, topic)
    )


@given(st.sets(topics), st.sets(topics), filters)
def test_a_tree_of_topics_finds_each_match_once(stored, removed, topic_filter):
    found = tree_of(stored, removed).topics_matching(topic_filter)
    assert sorted(found) == sorted(t for t in stored if matches(topic_filter, t))


@given(st.sets(filters))
def test_removing_everything_leaves_no_branch(keys):
    assert not tree_of(set(), keys)


@given(filters, topics)
def test_covers_a_topic_is_matching(topic_filter, topic):
    assert covers(topic_filter, topic) == matches(topic_filter, topic)


@given(filters, filters)
def test_a_scope_never_covers_a_filter_that_reaches_outside_it(scope, topic_filter):
    assert covers(scope, scope)
    if covers(scope, topic_filter):
        assert all(matches(scope, topic) for topic in ALL_TOPICS if matches(topic_filter, topic))


@given(filters, filters)
def test_filters_overlap_when_some_topic_matches_both(first, second):
    assert overlaps(first, second) == any(matches(first, t) and matches(second, t) for t in ALL_TOPICS)
