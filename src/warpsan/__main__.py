from warpsan.cli.main import main

main()
