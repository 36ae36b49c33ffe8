from ppl_mh.cli import app

app(prog_name="ppl-mh")
