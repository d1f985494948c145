"""Block-sparse row (BSR) matrices. With blocks that are scalars, they are CSR matrices."""

from weft.sparse._algebra import *
from weft.sparse._building import *
from weft.sparse._conversions import *
from weft.sparse._lookups import *
from weft.sparse._matrix import *
