from likarchive.cli.main import main

main()
