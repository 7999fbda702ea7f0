#!/usr/bin/env bats
# The stream and the address spaces that it describes.
load common

@test "a stream cut at any byte or flipped at any bit never passes for whole, and keeps its whole records" {
    unit stream
}

@test "address spaces answer as a search through all mappings does" {
    unit space
}

@test "numbers read as printf writes them, and escapes do not depend on where they fall" {
    unit text
}
