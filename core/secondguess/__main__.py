from secondguess.cli import main

main()
