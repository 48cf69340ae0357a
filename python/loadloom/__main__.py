"""`python -m loadloom`"""

from ._command import main

main()
