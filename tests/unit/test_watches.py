from roust_server.leader.watches import MAX_PER_OWNER, Watches


def test_one_token_cannot_take_the_places_of_others():
    room = Watches()
    held = [room.hold(n, "greedy", ["topic"], 1.0) for n in range(MAX_PER_OWNER + 1)]

    assert held == [True] * MAX_PER_OWNER + [False]
    assert room.hold("other", "modest", ["elsewhere"], 1.0)
    assert len(room.woken_by(["topic"])) == MAX_PER_OWNER
    assert room.hold("again", "greedy", ["topic"], 1.0)
