/*
 * Runs exactly 5,004 instructions, of which 2,999 are taken branches. With -DFAULT, `finish` reads address 0
 * in its third instruction, so that 5,003 have run.
 */
    .text
    .globl _start
    .type _start, %function
    .type leaf, %function
    .type finish, %function
#ifdef __x86_64__
_start:
    mov $1000, %ebx
1:  call leaf
    dec %ebx
    jnz 1b
    .size _start, . - _start
finish:
    xor %edi, %edi
    mov $60, %eax
#ifdef FAULT
    mov (%rdi), %rsi
    mov (%rsp), %rsi
#endif
    syscall
    .size finish, . - finish
leaf:
    nop
    ret
#else
_start:
    mov x19, 1000
1:  bl leaf
    subs x19, x19, 1
    b.ne 1b
    .size _start, . - _start
finish:
    mov x0, 0
    mov x8, 93
#ifdef FAULT
    ldr x1, [x0]
    ldr x1, [sp]
#endif
    svc 0
    .size finish, . - finish
leaf:
    nop
    ret
#endif
    .size leaf, . - leaf
    .section .note.GNU-stack, "", %progbits
