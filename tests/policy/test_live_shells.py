"""The warning for a command that goes on taking input, which no hook sees."""

import pytest

from sayso_gate.rules.learning.shell.live import opens_live_shell

LIVE = """bash|/bin/zsh -l|cd x && sh -i|python3|python -i a.py|node|PGHOST=db psql shop|ssh prod
ssh -p 22 -i key me@prod|ssh -t prod bash|bash -lc 'psql shop'
sudo -i|sudo -u postgres psql|docker exec -it db bash|uv run python
sqlite3 a.db|redis-cli -h db|bin/rails console|python manage.py shell|mysql -u root shop"""
OVER_AT_ONCE = """ls|bash build.sh|bash -c 'ls'|python a.py|python -m pytest|node --version|node --test
psql -c 'select 1'|psql -Atc 'select 1'|psql shop < a.sql|ssh prod uptime|sqlite3 a.db .tables|redis-cli -h db ping
echo bash|which python|command -v node|git commit -m 'bash; sh'|docker pull python|echo 'open"""


@pytest.mark.parametrize("line", LIVE.replace("\n", "|").split("|"))
def test_a_program_that_waits_for_input_is_a_live_shell(line):
    assert opens_live_shell(line)


@pytest.mark.parametrize("line", [*OVER_AT_ONCE.replace("\n", "|").split("|"), "echo 1 | python", "sh <<E\nbash\nE"])
def test_a_program_that_is_given_its_work_is_not(line):
    assert not opens_live_shell(line)
