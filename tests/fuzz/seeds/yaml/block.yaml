---
a: |
  int x;
? b
: - "c\n"
  - 'd'
...
