"""As much of `opt` as llvmlite offers, as a program that reads and writes IR on its standard streams."""

import re
import sys

_ADDERS = {
    **{name: name for name in ("sroa", "sccp", "ipsccp", "reassociate", "lcssa", "internalize")},
    **{f"loop-{name}": f"loop_{name}" for name in ("rotate", "simplify", "unroll", "deletion")},
    "adce": "aggressive_dce",
    "aggressive-instcombine": "aggressive_instcombine",
    "always-inline": "always_inliner",
    "argpromotion": "argument_promotion",
    "break-crit-edges": "break_critical_edges",
    "dce": "dead_code_elimination",
    "deadargelim": "dead_arg_elimination",
    "dse": "dead_store_elimination",
    "function-attrs": "post_order_function_attributes",
    "globaldce": "global_dead_code_eliminate",
    "globalopt": "global_opt",
    "instcombine": "instruction_combine",
    "jump-threading": "jump_threading",
    "loop-reduce": "loop_strength_reduce",
    "lower-atomic": "lower_atomic",
    "lower-switch": "lower_switch",
    "memcpyopt": "mem_copy_opt",
    "mergefunc": "merge_functions",
    "mergereturn": "unify_function_exit_nodes",
    "newgvn": "new_gvn",
    "partial-inliner": "partial_inliner",
    "reg2mem": "register_to_memory",
    "simplifycfg": "simplify_cfg",
    "sink": "sinking",
    "tailcallelim": "tail_call_elimination",
}


def main(*words: str) -> None:
    from llvmlite import binding

    if words == ("--version",):
        print("LLVM version", ".".join(map(str, binding.llvm_version_info)))
        return
    pipeline = re.sub(r"\b(?:module|cgscc|function|loop)\(|\)", "", words[0].removeprefix("-passes="))
    binding.initialize_all_targets()
    for flag in words[1:]:
        if flag != "-S":
            binding.set_option("opt", flag)
    module = binding.parse_assembly(sys.stdin.buffer.read().decode())
    # Like opt, know nothing special of a target that LLVM has no back end for.
    known = module.triple.startswith(("nvptx", "amdgcn"))
    target = binding.Target.from_triple(module.triple) if known else binding.Target.from_default_triple()
    machine = target.create_target_machine()
    for name in pipeline.split(","):
        level = re.fullmatch(r"default<O([0-3])>", name)
        tuning = binding.create_pipeline_tuning_options(int(level[1]) if level else 2)
        builder = binding.create_pass_builder(machine, tuning)
        passes = builder.getModulePassManager() if level else binding.create_new_module_pass_manager()
        if name in _ADDERS:
            getattr(passes, f"add_{_ADDERS[name]}_pass")()
        elif not level:
            sys.exit(
                f"`{name}` needs LLVM's own opt; install it (on Debian or Ubuntu: apt install llvm), or name "
                f"it with --opt. llvmlite has default<O0> to default<O3>, {', '.join(sorted(_ADDERS))}"
            )
        passes.run(module, builder)
    sys.stdout.buffer.write(str(module).encode())
