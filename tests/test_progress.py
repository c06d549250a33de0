from headwood.progress import progress_bar


def run(verbose):
    with progress_bar(verbose, 5, "round") as progress:
        for loss in [0.5, 0.25]:
            progress.step(loss=loss)


def test_a_bar_shows_the_count_and_the_last_figures(capsys):
    run(verbose=1)
    shown = capsys.readouterr().err
    assert "2/5" in shown
    assert "loss=0.25" in shown


def test_quiet_by_default(capsys):
    run(verbose=0)
    assert capsys.readouterr() == ("", "")
