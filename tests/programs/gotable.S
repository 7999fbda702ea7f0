/* An x86-64 program that only a function table in the layout of Go 1.20 describes: top, middle, leaf. */
	.globl _start
_start:	call middle
	mov $60, %eax		/* exit */
	xor %edi, %edi
	syscall
middle:	sub $24, %rsp
framed:	call leaf
	add $24, %rsp
popped:	ret
leaf:	mov $200000000, %ecx
1:	dec %ecx
	jnz 1b
	ret
end:

	.macro function start, name, sizes, flags
	.long \start - _start, \name - names, 0, 0, \sizes - values, 0, 0, 0, 0, 1
	.byte 0, \flags, 0, 0
	.endm

	.section .gopclntab, "a"
table:	.long 0xfffffff1
	.byte 0, 0, 1, 8
	.quad 3, 0, _start, names - table, 0, 0, values - table, index - table
names:
name0:	.asciz "go.top"
name1:	.asciz "go.middle"
name2:	.asciz "go.leaf"
	/* Values start at -1, and their changes are doubled, with the sign in the lowest bit. */
values:	.byte 0
flat:	.uleb128 2, end - _start, 0
rising:	.uleb128 2, framed - middle, 48, popped - framed, 47, leaf - popped, 0
index:	.long 0, about0 - index, middle - _start, about1 - index, leaf - _start, about2 - index, end - _start, 0
about0:	function _start, name0, flat, 1
about1:	function middle, name1, rising, 0
about2:	function leaf, name2, flat, 0

	.section .note.GNU-stack, ""
