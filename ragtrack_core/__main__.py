from ragtrack_core.cli.main import main

main()
