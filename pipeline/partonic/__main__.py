from partonic.cli import main

main()
