"""E2B's code-interpreter packages, unmodified, on the template `code-interpreter`."""

import ast
import base64
import json
from pathlib import Path

import e2b_server
import pytest
from e2b import NotFoundException, SandboxException, TimeoutException
from e2b_code_interpreter import Sandbox

pytestmark = pytest.mark.slow

PNG = b"\x89PNG\r\n\x1a\n"
HOUR = 3600

GENERATORS = "import numpy, random, uuid; generator = numpy.random.default_rng()"
STATISTICAL = "random.random(), numpy.random.rand(), generator.random()"
DRAWS = f"{STATISTICAL}, uuid.uuid4().hex, get_ipython().get_parent()['msg_id']"


@pytest.fixture(scope="module")
def first_use(unclone):
    """What the command that builds the template says."""
    unclone.api(bake_per_tenant="false")  # One bake of it takes long enough.
    done = unclone.attempt("run", "code-interpreter", "--", "true", timeout=1800)
    assert done.returncode == 0, done.stderr
    return done.stderr


@pytest.fixture(scope="module")
def owner(unclone, first_use):
    # The SDKs are another tenant than the one who built it.
    with e2b_server.serving(unclone, tenant="agents", bake_per_tenant="false"):
        client = unclone.api()
        yield client
        client.remove_all()


@pytest.fixture(scope="module")
def sandbox(owner):
    return Sandbox.create(timeout=HOUR, envs={"OF_SANDBOX": "given"})


def box_id(sandbox):
    return sandbox.sandbox_id.replace("-", "_")


def value_of(sandbox, code, **options):
    execution = sandbox.run_code(code, **options)
    assert execution.error is None, execution.error
    return execution.text


def all_differ(rows):
    return all(len(set(column)) == len(rows) for column in zip(*rows, strict=True))


def request(owner, box, method, path, **options):
    """Through Unclone's own port proxy."""
    headers = {"Unclone-Sandbox": box, "Unclone-Port": "49999"} | options.pop("headers", {})
    return owner.http.request(method, f"http://unclone{path}", headers=headers, **options)


def test_it_is_baked_on_first_use_with_no_uncovered_process(first_use, owner):
    assert "baking code-interpreter" in first_use
    [built] = [x for x in owner("GET", "/templates")["items"] if x["id"] == "code-interpreter"]
    assert (built["public"], built["generation"]) == (True, 1)
    box = owner.create(template="code-interpreter")
    assert box.record["uncovered"] == []
    assert box.sh('grep -ho \'"key": "[^"]*"\' /run/interpreter/*/*.json') == '"key": ""'
    box.remove()


def test_cells_share_state_and_run_as_the_user(sandbox):
    first = sandbox.run_code("\n    import os\n    x = 6\n")
    second = sandbox.run_code("!echo $(id -un) $PWD $HOME\nx * 7")
    assert (first.execution_count, second.execution_count) == (1, 2)
    assert (first.results, second.text) == ([], "42")
    assert "".join(second.logs.stdout).split() == ["user", "/home/user", "/home/user"]


def test_output_arrives_while_the_cell_runs(sandbox, owner):
    """The cell cannot end until its first line has been heard."""
    code = (
        "import os, sys, time\nprint('waiting')\n"
        "while not os.path.exists('/tmp/heard'): time.sleep(0.1)\n"
        "print('heard', file=sys.stderr)"
    )
    heard = f"/sandboxes/{box_id(sandbox)}/files"
    execution = sandbox.run_code(
        code, on_stdout=lambda _: owner("PUT", heard, content=b"", params={"path": "/tmp/heard"})
    )
    assert (execution.logs.stdout, execution.logs.stderr) == (["waiting\n"], ["heard\n"])


def test_an_error_has_its_name_value_and_traceback(sandbox):
    error = sandbox.run_code("def divide(): return 1 / 0\ndivide()").error
    assert (error.name, error.value) == ("ZeroDivisionError", "division by zero")
    assert "def divide()" in error.traceback
    assert "\x1b" not in error.traceback
    assert sandbox.run_code("%no_such_magic").error.name == "UsageError"
    assert sandbox.run_code("input()").error.name == "StdinNotImplementedError"


def test_results_come_in_their_formats(sandbox):
    code = """
    import matplotlib.pyplot as plt, numpy, pandas
    from IPython.display import HTML, Markdown
    plt.plot([1, 4, 9])
    plt.show()
    display(HTML("<b>a</b>"), Markdown("*b*"), pandas.DataFrame({"n": [1.5, None]}))
    display({"text/x-own": "c"}, raw=True)
    {"values": numpy.arange(2)}
    """
    execution = sandbox.run_code(code)
    assert execution.error is None
    plot, html, markdown, table, own, main = execution.results
    assert base64.b64decode(plot.png).startswith(PNG)
    assert (html.html, markdown.markdown, own.extra) == ("<b>a</b>", "*b*", {"text/x-own": "c"})
    assert table.data == {"n": [1.5, None]}
    assert main.json == {"values": [0, 1]}
    assert [result.is_main_result for result in execution.results] == [False] * 5 + [True]


def test_a_result_too_large_to_send_as_data_keeps_its_other_formats(sandbox):
    code = """
    import numpy, pandas
    many = numpy.broadcast_to(1 / 3, (1_000_000, 4))
    display(pandas.DataFrame(many), pandas.DataFrame({"long": ["x" * 40_000] * 2000}), [many])
    """
    execution = sandbox.run_code(code)
    assert execution.error is None
    formats = [set(result.formats()) for result in execution.results]
    assert formats == [{"text", "html"}, {"text", "html"}, {"text"}]


def test_a_cell_s_variables_lie_over_the_sandbox_s_for_that_cell_alone(sandbox):
    code = "import os; [os.getenv('OF_SANDBOX'), os.getenv('OF_CELL')]"
    awkward = "'\"\n\\ é $HOME"
    envs = {"OF_SANDBOX": "hidden", "OF_CELL": awkward}
    assert sandbox.run_code(code, envs=envs).results[0].json == ["hidden", awkward]
    assert sandbox.run_code("1 / 0", envs=envs).error
    assert sandbox.run_code(code).results[0].json == ["given", None]


def test_a_timeout_interrupts_the_cell_and_drops_one_that_waits(sandbox):
    def give_up_waiting(_):
        with pytest.raises(TimeoutException):
            sandbox.run_code("mark = 'ran'", timeout=1)
        # The cell's own client hangs up only after that.
        raise InterruptedError

    code = f"import time; mark = 'kept'; print(flush=True); time.sleep({HOUR})"
    with pytest.raises(InterruptedError):
        sandbox.run_code(code, on_stdout=give_up_waiting)
    assert value_of(sandbox, "mark", timeout=60) == "kept"
    with pytest.raises(TimeoutException):
        sandbox.run_code("while True: pass", timeout=1)
    assert value_of(sandbox, "mark", timeout=60) == "kept"


def test_contexts_are_made_listed_restarted_and_removed(sandbox):
    context = sandbox.create_code_context(cwd="/tmp")
    assert [(x.id, x.language, x.cwd) for x in sandbox.list_code_contexts()] == [
        ("default", "python", "/home/user"),
        (context.id, "python", "/tmp"),
    ]
    code = "import os; own = 1; os.getcwd() + ' ' + os.environ['OF_SANDBOX']"
    assert value_of(sandbox, code, context=context) == "/tmp given"
    assert value_of(sandbox, "'own' in dir()") == "False"

    flood = "display({'text/plain': 'x' * (65 << 20)}, raw=True)"
    assert sandbox.run_code(flood, context=context).error.name == "OutputTooLarge"

    sandbox.restart_code_context(context)
    assert value_of(sandbox, "'own' in dir()", context=context) == "False"
    error = sandbox.run_code("import os; os._exit(3)", context=context).error
    assert (error.name, "status 3" in error.value) == ("KernelDied", True)

    sandbox.remove_code_context(context)
    assert [x.id for x in sandbox.list_code_contexts()] == ["default"]
    with pytest.raises(NotFoundException, match="there is no context"):
        sandbox.run_code("1", context=context)


def test_what_it_lacks_and_bad_input_are_refused(sandbox, owner):
    with pytest.raises(SandboxException, match="'javascript' is not supported, only 'python'"):
        sandbox.run_code("1", language="javascript")
    with pytest.raises(SandboxException, match="'r' is not supported"):
        sandbox.create_code_context(language="r")
    with pytest.raises(SandboxException, match="no folder that user can enter"):
        sandbox.create_code_context(cwd="/root")
    with pytest.raises(SandboxException, match="cannot be a variable's name"):
        sandbox.run_code("1", envs={"A=B": ""})
    with pytest.raises(SandboxException, match="16 MiB at most"):
        sandbox.run_code("#" * (17 << 20))
    as_json = {"Content-Type": "application/json"}
    for options, status, message in [
        ({"json": {"code": "1", "gpu": True}}, 400, "the option 'gpu' is not supported"),
        ({"json": {"code": 1}}, 400, "code must be a string"),
        ({"json": {"code": "", "env_vars": {"A": "\0"}}}, 400, "without a NUL"),
        ({"content": "[" * 5000, "headers": as_json}, 400, "not JSON"),
        ({"content": '{"code": "1"}'}, 415, "application/json"),
    ]:
        response = request(owner, box_id(sandbox), "POST", "/execute", **options)
        assert (response.status_code, message in response.text) == (status, True), response.text
    assert [x.id for x in sandbox.list_code_contexts()] == ["default"]


def test_clones_and_forks_draw_their_own_values_and_keep_the_kernel_s(sandbox, owner):
    clones = [Sandbox.create() for _ in range(2)]
    first_draws = f"{GENERATORS}\n{DRAWS}"
    assert all_differ([ast.literal_eval(value_of(clone, first_draws)) for clone in clones])

    parent = clones.pop()
    clones.pop().kill()
    value_of(parent, "kept = 'from the parent'")
    family = [parent, *parent.fork(count=2)]
    assert all_differ([ast.literal_eval(value_of(member, DRAWS)) for member in family])
    assert {value_of(member, "kept") for member in family} == {"from the parent"}

    parent.pause()
    assert value_of(Sandbox.connect(parent.sandbox_id), "kept") == "from the parent"

    # The control: with no renewal, the same draws repeat.
    def draw(box):
        response = request(owner, box["id"], "POST", "/execute", json={"code": STATISTICAL})
        [text] = [x["text"] for x in map(json.loads, response.iter_lines()) if "text" in x]
        owner("DELETE", f"/sandboxes/{box['id']}")
        return text

    wish = {"count": 2, "identity": "identical"}
    one, other = map(draw, owner("POST", f"/sandboxes/{box_id(parent)}/fork", wish)["items"])
    assert one == other
    for member in family:
        member.kill()


def test_a_cell_that_runs_at_a_fork_goes_on_in_the_parent_alone(sandbox, owner):
    forks = []

    def fork_and_let_go(_):
        forks.extend(sandbox.fork(count=1))
        owner("PUT", f"/sandboxes/{box_id(sandbox)}/files", content=b"", params={"path": "/tmp/go"})

    code = (
        "import os, time\nstage = 'begun'\nprint()\n"
        "while not os.path.exists('/tmp/go'): time.sleep(0.1)\nstage = 'ended'\nstage"
    )
    assert value_of(sandbox, code, on_stdout=fork_and_let_go) == "ended"
    [fork] = forks
    assert value_of(fork, "stage + ' ' + os.environ['OF_SANDBOX']", timeout=60) == "begun given"
    fork.kill()


@pytest.mark.parametrize(
    "code",
    [
        "print(name)",
        r"print('a\ud83dz')",
        r"import subprocess, time; subprocess.run(['printf', r'a\377z\n']); time.sleep(1)",
        r"!printf 'a\377z\n'",
        "%%bash\nprintf 'a\\377z\\n'",
    ],
)
def test_output_that_is_not_utf8_arrives(sandbox, code):
    value_of(sandbox, r"import os; name = os.fsdecode(b'a\xffz')")
    execution = sandbox.run_code(code, timeout=60)
    assert (execution.error, "".join(execution.logs.stdout).strip()) == (None, "a\ufffdz")


@pytest.mark.parametrize(
    "code",
    [
        "import os, time; os.write(1, '€'.encode() * 30_000); time.sleep(2)",
        "%%bash\nprintf '€%.0s' {1..30000}",
    ],
)
def test_a_long_line_from_another_process_arrives(sandbox, code):
    assert "".join(sandbox.run_code(code, timeout=60).logs.stdout) == "€" * 30_000


def test_an_error_or_a_result_that_is_not_utf8_arrives(sandbox):
    value_of(sandbox, r"import os; name = os.fsdecode(b'a\xffz')")
    error = sandbox.run_code("raise ValueError(name)", timeout=60).error
    assert (error.name, error.value) == ("ValueError", "a\ufffdz")
    assert sandbox.run_code("{name: [name]}").results[0].json == {"a\ufffdz": ["a\ufffdz"]}


def test_a_server_that_is_killed_is_started_again(owner):
    with Sandbox.create(envs={"OF_SANDBOX": "given"}) as sandbox:
        kernel = value_of(sandbox, "import os; kept = 1; os.getpid()")
        script = """server=$(pgrep -f 'I -m [u]nclone_interpreter'); kill -9 $server
            while [ -e /proc/$server ]; do sleep 0.1; done"""
        sandbox.commands.run(script, user="root")
        code = "import os; 'kept' in dir(), os.environ['OF_SANDBOX']"
        assert value_of(sandbox, code) == "(False, 'given')"
        assert not sandbox.files.exists(f"/proc/{kernel}")
        assert len(sandbox.files.list("/run/interpreter")) == 2


def test_the_javascript_package_works(owner):
    report = json.loads(e2b_server.node(Path(__file__).parent / "programs" / "run_code.js"))
    assert report["streamed"] == "é" * 100_000 + "\n"
    assert (report["variables"], report["state"]) == ("nodeone", "42")
    assert base64.b64decode(report["png"]).startswith(PNG)
    assert (report["error"]["name"], report["error"]["value"]) == ("KeyError", "'key'")
    assert "Execution timed out" in report["timeout"]
    assert "'r' is not supported" in report["language"]
    assert report["contexts"] == [{"id": "default", "language": "python", "cwd": "/home/user"}]
    assert "there is no context" in report["removed"]
