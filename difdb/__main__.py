from difdb.cli import main

main()
