from stuart.cli import main

main()
