from downselect.cli import main

main()
