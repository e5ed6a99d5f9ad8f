"""The choice of victims on one node, against what any right choice must satisfy."""

from hypothesis import given
from hypothesis import strategies as st

from roust_protocol.model.job import Amounts, JobKey
from roust_protocol.model.records import Alloc
from roust_protocol.reasons import BelowCount
from roust_server.scheduler import victims as choosing
from roust_server.scheduler.demand import Demand
from roust_server.scheduler.vacancy import Vacancy
from roust_server.scheduler.victims import Candidate, choose_victims
from roust_server.state.holdings import Stock

amounts = st.builds(Amounts, *[st.integers(1, 20)] * 3)


def candidate(number, priority, claim):
    job = JobKey("default", f"job-{number}")
    return Candidate(priority, Alloc(str(number), job, "g", 0, 0, "n1", claim, "", BelowCount(1), 0.0))


@given(amounts, st.tuples(amounts, amounts), st.lists(st.tuples(st.integers(1, 3), amounts), max_size=8))
def test_victims_suffice_are_all_needed_and_are_no_more_urgent_than_they_must_be(free, halves, occupants):
    ask = halves[0] + halves[1]
    candidates = [candidate(number, *each) for number, each in enumerate(occupants)]

    def suffice(gone):
        return ask.fits_in(sum((each.alloc.claim for each in gone), free))

    victims = choose_victims(Vacancy(free, Stock()), Demand(ask), candidates)
    assert (victims is not None) == suffice(candidates)
    if victims is not None:
        highest = max((each.priority for each in victims), default=0)
        assert suffice(victims)
        assert not any(suffice(each for each in victims if each is not spared) for spared in victims)
        assert not victims or not suffice(each for each in candidates if each.priority < highest)
        assert victims == choose_victims(Vacancy(free, Stock()), Demand(ask), candidates[::-1])


def test_hundreds_of_victims_are_chosen_in_a_few_passes_and_with_none_to_spare(monkeypatch):
    passes, best = [], choosing._best
    monkeypatch.setattr(choosing, "_best", lambda *arguments: passes.append(1) or best(*arguments))
    candidates = [candidate(number, 1, Amounts(1, 10, 1)) for number in range(500)]
    victims = choose_victims(Vacancy(Amounts(), Stock()), Demand(Amounts(1, 2500, 1)), candidates)
    assert len(victims) == 250 and len(passes) < 40
