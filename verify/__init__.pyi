# The public names, for type checkers and editors. __init__.py reads them from here too.
# isort: skip_file

from verify.certificates.certificate import Certificate as Certificate
from verify.certificates.format import schema as schema
from verify.core.results import Result as Result, Verdict as Verdict
from verify.engine.branches import branches as branches, bifurcations as bifurcations
from verify.engine.coexistence import attractors as attractors
from verify.engine.diagrams import diagram as diagram
from verify.engine.lyapunov import lyapunov as lyapunov
from verify.engine.periodic import periodic_orbit as periodic_orbit
from verify.engine.schedule import schedule as schedule
from verify.engine.tori.families import (
    follow as follow,
    continued as continued,
    stability_change as stability_change,
    doublings as doublings,
    lift as lift,
)
from verify.engine.tori.finding import circle as circle, torus as torus
from verify.engine.tori.torus import Circle as Circle, Torus as Torus
from verify.files.checking import check as check
from verify.files.problems import problem as problem
from verify.files.saved import save_problem as save_problem, load_problem as load_problem
from verify.files.tori import save_torus as save_torus, load_torus as load_torus
from verify.losses.polynomials import quadratic_loss as quadratic_loss, quartic_loss as quartic_loss
from verify.model.errors import InputError as InputError, Undecided as Undecided
from verify.model.problem import Problem as Problem
from verify.model.progress import watch as watch
from verify.provers.api import certify as certify, prove as prove
from verify.report.circles import (
    plot_branches as plot_branches,
    plot_circles as plot_circles,
    plot_family as plot_family,
    plot_sections as plot_sections,
)
from verify.report.diagrams import (
    plot_diagram as plot_diagram,
    plot_radii as plot_radii,
    plot_schedule as plot_schedule,
)
from verify.report.maps import plot_survey as plot_survey
from verify.report.projections import (
    plot_attractor as plot_attractor,
    plot_attractors as plot_attractors,
)
from verify.report.runs import plot_run as plot_run
from verify.report.writing import write_report as write_report
from verify.surveys.driver import survey as survey
from verify.surveys.survey import Survey as Survey, load_survey as load_survey

__version__: str
