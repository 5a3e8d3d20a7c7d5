"""A goal that changes a table in place and is paused, in a JupyterLab whose kernel then ends."""

from playwright.sync_api import expect

from support.replies import code, say

TABLE = "import pandas as pd\ndf = pd.DataFrame({'p': [10.0, 20.0]})"
VAT = 'df["p"] *= 1.2'
_SESSION = "jupyterapp.shell.currentWidget.sessionContext"


def end_kernel(lab, how):
    lab.save()
    if how == "restart":
        lab.page.evaluate(f"{_SESSION}.restartKernel()")
        lab.wait_for_kernel()
    else:
        lab.close_notebooks()
        lab.open_file(lab.path.name)


def pause_resume_and_run_all(lab, server, how):
    server.script(code(VAT), code("total = 0"))
    lab.open("%load_ext goalplan_magics", TABLE, "%%goal\nAdd VAT, and total it\nassert total > 0")
    lab.run(0, 1)
    lab.start(2)
    lab.button(2, "Allow").click()
    expect(lab.output(2)).to_contain_text("total = 0")
    lab.button(2, "Deny").click()
    lab.wait_for(2)

    end_kernel(lab, how)
    lab.run(0, 1)
    server.script(code('total = df["p"].sum()'), say("With VAT, the total is 36."))
    lab.add(3, "%goal resume")
    lab.start(3)
    lab.button(3, "Allow").click()
    lab.wait_for(3)
    assert lab.printed("total") == "36.0"

    requests = len(server.seen)
    end_kernel(lab, how)
    lab.command("notebook:run-all-cells")
    expect(lab.output(3)).to_contain_text("No model was asked")
    assert (lab.printed("total, df.p.tolist()"), len(server.seen)) == (
        "36.0 [12.0, 24.0]",
        requests,
    )
    assert "".join(lab.sources()).count(VAT) == 1
