from datetime import datetime

import pytest
from cronsim import CronSim
from hypothesis import given
from hypothesis import strategies as st

from roust_protocol.model.job import Periodic
from roust_protocol.model.schedules import BadSchedule, next_launch, zone_named
from tests.unit.jobs.sources import read, refusals, source


def launches(cron, after, count=1, zone="UTC"):
    periodic, at = Periodic(cron=cron, time_zone=zone), datetime.fromisoformat(after).timestamp()
    times = [at := next_launch(periodic, at) for _ in range(count)]
    return [datetime.fromtimestamp(at, zone_named(zone)).isoformat() for at in times]


@pytest.mark.parametrize(
    ("cron", "expected"),
    [
        ("0 0 3 * * *", "2027-02-03T00:00:00"),
        ("0 3 * * * 2028", "2028-01-01T03:00:00"),
        ("5 0 3 * * * 2030-2040/5", "2030-01-01T03:00:05"),
        ("0 0 1 1 * */4", "2030-01-01T00:00:00"),
        ("@hourly", "2027-01-04T18:00:00"),
        ("@annually", "2028-01-01T00:00:00"),
        ("0 0 31W * *", "2027-01-29T00:00:00"),
        ("0 0 1W 5 *", "2027-05-03T00:00:00"),
        ("0 0 LW * *", "2027-01-29T00:00:00"),
        ("0 0 L * *", "2027-01-31T00:00:00"),
        ("0 0 ? * mon", "2027-01-11T00:00:00"),
        ("0 0 1 january *", "2028-01-01T00:00:00"),
        ("0 0 * * friL", "2027-01-29T00:00:00"),
        ("0 0 * * fri#3", "2027-01-15T00:00:00"),
        ("0 0 * * 7", "2027-01-10T00:00:00"),
        ("0 0 * * sat-sun", "2027-01-09T00:00:00"),
        ("0 0 */10 * fri", "2027-01-08T00:00:00"),
        ("0 0 1-31 * fri", "2027-01-05T00:00:00"),
        ("0 0 20 * */5", "2027-01-08T00:00:00"),
        (" 0 3 * * * ", "2027-01-05T03:00:00"),
    ],
)
def test_a_line_is_due_when_nomad_says(cron, expected):
    """The times are those that Nomad 1.11.3 planned."""
    assert launches(cron, "2027-01-04T17:45Z") == [f"{expected}+00:00"]


@pytest.mark.parametrize(
    ("cron", "after", "expected"),
    [
        ("15,45 2 * * *", "2027-03-14T00:00-05:00", ["14T03:00:00-04:00", "15T02:15:00-04:00"]),
        ("30 1 * * *", "2027-11-07T00:00-04:00", ["07T01:30:00-04:00", "08T01:30:00-05:00"]),
        ("30 1 * * *", "2027-11-07T01:10-05:00", ["08T01:30:00-05:00", "09T01:30:00-05:00"]),
        ("30 * * * *", "2027-03-14T01:00-05:00", ["14T01:30:00-05:00", "14T03:30:00-04:00"]),
        ("30 * * * *", "2027-11-07T01:00-04:00", ["07T01:30:00-04:00", "07T01:30:00-05:00"]),
    ],
)
def test_the_skipped_and_the_repeated_hour(cron, after, expected):
    assert [at[8:] for at in launches(cron, after, 2, "America/New_York")] == expected


@given(
    st.sampled_from(["*/20 * * * *", "30 0-3 * * *", "@daily", "10 0 * * * 0 *", "0 * 5W * *"]),
    st.sampled_from(["America/Santiago", "Australia/Lord_Howe", "Europe/Dublin", "America/Havana"]),
    st.sampled_from(["03-14", "03-28", "04-04", "09-05", "10-03", "10-31", "11-07"]),
    st.floats(-86400, 86400),
)
def test_each_launch_is_later_than_the_last_and_none_is_missed_by_asking_later(cron, zone, day, offset):
    periodic = Periodic(cron=cron, time_zone=zone)
    after = datetime.fromisoformat(f"2027-{day}T00:00Z").timestamp() + offset
    due = next_launch(periodic, after)
    assert after < due == next_launch(periodic, (after + due) // 2 if due - after > 2 else after)
    assert due == next_launch(periodic, due - 0.5)


@given(st.lists(st.text("0123*,-/?#lw", min_size=1, max_size=5) | st.just("*"), min_size=5, max_size=7))
def test_any_line_is_read_or_refused(fields):
    try:
        due = next_launch(Periodic(cron=" ".join(fields)), 0)
    except BadSchedule as error:
        assert all(error.args) and len(error.args) == 2
    else:
        assert due is None or due > 0


def test_a_search_goes_through_neither_the_times_of_unwanted_days_nor_a_repeated_hour(monkeypatch):
    found, search = [], CronSim.__next__
    monkeypatch.setattr(CronSim, "__next__", lambda self: found.append(1) or search(self))
    assert launches("* * * 29W,29 2 1#5 1971/2,2096", "2027-01-01T00:00Z", 1, "UTC") == [
        "2096-02-29T00:00:00+00:00"
    ]
    assert launches("* * 1 * * * *", "2027-11-07T01:00-05:00", 1, "America/New_York") == [
        "2027-11-08T01:00:00-05:00"
    ]
    assert len(found) < 10


def periodic(body):
    return f'type = "batch"\nperiodic {{\n{body}\n}}'


@pytest.mark.parametrize(
    ("job", "expected"),
    [
        (
            periodic('cron = "0 24 * * *"'),
            ':5: the cron line "0 24 * * *" is wrong: "24" is not a valid hour',
        ),
        (periodic('crons = ["@daily", "* * *"]'), "it needs 5 to 7 fields, and has 3"),
        (periodic('cron = "*/90 * * * *"'), "its minute has a step above 59"),
        (periodic('cron = "0 22-2 * * *"'), "rising ranges"),
        (periodic('cron = "0 0 3 * * mon"'), "for seconds, write seven fields"),
        (periodic('cron = "0 0 30 2 *"'), "none of its months has such a day"),
        (periodic('cron = "0 0 29 2 * 2027"'), "matches no date"),
        (periodic('cron = "0 0 31W 2 *"'), "none of its months has such a day"),
        (periodic('cron = "0 0 1W,2W,3W,4W,5W * *"'), "more than 4 days with W"),
        (periodic('cron = "@reboot"'), "there is no such shorthand"),
        (periodic('cron = "@daily"\ntime_zone = "Europe/Berln"'), 'did you mean "Europe/Berlin"?'),
        (periodic('cron = "@daily"\ntime_zone = "../../x"'), ':6: "../../x" is not a time zone'),
        (periodic('cron = "@daily"\ncrons = ["@daily"]'), "both cron and crons"),
        (periodic(""), "periodic has no schedule"),
        ('periodic { cron = "@daily" }', "a service job cannot be periodic"),
        ("parameterized {}", "a service job cannot be parameterized"),
        ('type = "batch"\nparameterized { meta_required = ["a=b"] }', "cannot name an environment variable"),
        ('type = "batch"\nparameterized {\nmeta_required = ["a"]\nmeta_optional = ["a"]\n}', "is both"),
        ('after = ["web"]', "after names the job itself"),
        ('after = [""]', "an id in after is empty"),
        ('parent = "other"', 'job has nothing named "parent"'),
        ('type = "system"\nspread { attribute = "${node.datacenter}" }', "so it takes no spread"),
        ('type = "system"\nmigrate {}', "a system job takes no migrate block"),
    ],
)
def test_a_wrong_way_to_start_a_job_is_refused(job, expected):
    [refusal] = refusals(source(job=job))
    assert expected in refusal


def test_a_system_job_has_one_alloc_on_a_node():
    [refusal] = refusals(source(job='type = "system"', group="count = 2"))
    assert refusal.startswith("web.nomad:5: a system job runs one alloc")


def test_a_disabled_job_needs_no_schedule():
    assert read(source(job=periodic("enabled = false"))).is_parent
