"""What is made ready on the login node, for compute nodes that have no internet."""

import pytest

import lab
from e2e.harness import Rrun
from e2e.project.support import SETUPTOOLS, VERSION_OF_TINY, pyproject
from e2e.promises.support import sh
from e2e.slurm.support import WAIT, assert_nothing_is_left, begin, launch, let_go
from lab.index import Index


def test_deps_are_installed_before_the_job_is_queued(rrun: Rrun, cluster: lab.Slurm, index: Index) -> None:
    rrun.write("requirements.txt", "tiny==1.0\n")
    done = launch(rrun, "--deps", "auto", "--", *VERSION_OF_TINY)
    assert done.out == "1.0\n"
    assert done.err.index("Installed the packages of requirements.txt") < done.err.index("Queued as")
    assert launch(rrun, "--deps", "auto", "--", *VERSION_OF_TINY).out == "1.0\n"
    assert index.downloads("tiny") == 1

    rrun.write("requirements.txt", "tiny==9.0\n")
    refusal = launch(rrun, "--deps", "auto", "--", "true", status=125).err
    assert "cannot install the packages of requirements.txt on the login node" in refusal
    assert "tiny==9.0" in refusal
    assert sorted(cluster.jobs(states="all")) == ["1", "2"]
    assert_nothing_is_left(cluster)


@pytest.mark.slow
@pytest.mark.usefixtures("cluster", "index")
def test_each_trial_imports_the_projects_package_from_its_own_copy(rrun: Rrun) -> None:
    rrun.write("pyproject.toml", pyproject("tiny", more=SETUPTOOLS))
    rrun.write("src/project/__init__.py", "import os\nIS_OWN = __file__.startswith(os.getcwd())\n")
    script = "import project, tiny; open('seen', 'w').write(f'{n} {project.IS_OWN}')"
    launch(rrun, "--deps", "auto", "--matrix", "n=1,2", "--", "python", "-c", script)
    assert sorted(text for name, text in rrun.results().items() if name.endswith("seen")) == [b"1 True", b"2 True"]


def test_an_image_runs_through_apptainer(rrun: Rrun, cluster: lab.Slurm) -> None:
    rrun.write("../data/rows", "1,2\n")
    rrun.env["TOKEN"] = "$(id)"
    script = f'echo begun in $PWD; cat $RRUN_INPUT_DATA/rows; touch $RRUN_INPUT_DATA/x; echo "$TOKEN" >made; {WAIT}'
    run = begin(rrun, "--image", "busybox", "--input", "data=../data", "--secret", "TOKEN", *sh(script))
    assert rrun.run("exec", run, *sh('echo "$PWD $TOKEN"; ls /bin/busybox')).out == "/rrun/work $(id)\n/bin/busybox\n"
    let_go(cluster)
    done = rrun.run("attach", run)
    assert done.out == "begun in /rrun/work\n1,2\n"
    assert "Read-only file system" in done.err
    assert rrun.results() == {"made": b"$(id)\n"}

    (image,) = cluster.home.glob("alice/.rrun/images/*")
    assert launch(rrun, "--image", f"host:/home/alice/.rrun/images/{image.name}", "--", "pwd").out == "/rrun/work\n"
    assert "no image of that name" in launch(rrun, "--image", "lab/missing", "--", "true", status=125).err
    assert_nothing_is_left(cluster)


@pytest.mark.slow
@pytest.mark.usefixtures("cluster", "index")
def test_deps_go_into_an_image(rrun: Rrun) -> None:
    rrun.write("requirements.txt", "tiny==2.0\n")
    assert launch(rrun, "--image", "lab/python", "--deps", "auto", "--", *VERSION_OF_TINY).out == "2.0\n"


def test_the_sites_modules_work_and_may_hold_slurm_itself(rrun: Rrun, cluster: lab.Slurm) -> None:
    for node in cluster.nodes.values():
        node.write("/usr/share/modules/modulefiles/cuda/12", "#%Module\nsetenv CUDA_HOME /opt/cuda-12\n")
    cluster.admin(
        "mkdir /opt/slurm; mv /usr/bin/sbatch /opt/slurm; echo 'PATH=$PATH:/opt/slurm' >/etc/profile.d/slurm.sh"
    )
    assert launch(rrun, "--setup", "module load cuda/12", *sh("echo $CUDA_HOME")).out == "/opt/cuda-12\n"


@pytest.mark.site(confines_devices=False)
def test_a_job_stays_on_its_own_gpus_where_nothing_confines_it(rrun: Rrun, cluster: lab.Slurm) -> None:
    cluster.occupy("-N2 --gres=gpu:1")
    with (cluster.home / "alice/.profile").open("a") as profile:
        profile.write("export CUDA_VISIBLE_DEVICES=0,1\n")
    look = (
        "--setup",
        "true",
        "--env",
        "CUDA_VISIBLE_DEVICES=0",
        *sh('echo "[${CUDA_VISIBLE_DEVICES-all}] ${SLURM_NTASKS-}"'),
    )
    assert launch(rrun, "--devices", "1", *look).out == "[1] \n"
    assert launch(rrun, *look).out == "[] \n"
