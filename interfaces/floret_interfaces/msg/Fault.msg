# Something that stops Floret from seeing or placing heads. It clears by itself.

string kind                     # as listed in docs/node.md, such as frames_missing
builtin_interfaces/Time since
