from bird_interact.cli.main import main

main()
