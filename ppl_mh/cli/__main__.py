from ppl_mh.cli import main

main()
