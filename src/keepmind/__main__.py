from keepmind.cli import main

main()
