<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
         xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 https://maven.apache.org/xsd/maven-4.0.0.xsd"
         child.project.url.inherit.append.path="false">
  <modelVersion>4.0.0</modelVersion>

  <groupId>io.nvmf4j</groupId>
  <artifactId>nvmf4j-parent</artifactId>
  <version>0.1.0</version>
  <packaging>pom</packaging>

  <name>nvmf4j</name>
  <description>NVMe over Fabrics for Java: a client library and a target</description>
  <!-- The release.* properties are given at release time, and the release profile writes them into the POMs. -->
  <url>${release.url}</url>

  <licenses>
    <license>
      <name>Apache-2.0</name>
      <url>https://www.apache.org/licenses/LICENSE-2.0.txt</url>
    </license>
  </licenses>

  <developers>
    <developer>
      <name>${release.developer}</name>
      <url>${release.url}</url>
    </developer>
  </developers>

  <scm child.scm.connection.inherit.append.path="false" child.scm.url.inherit.append.path="false">
    <connection>scm:git:${release.git}</connection>
    <url>${release.url}</url>
  </scm>

  <modules>
    <module>nvme-proto</module>
    <module>nvmf-core</module>
    <module>nvmf-rdma</module>
    <module>nvmf-tcp</module>
    <module>block-backends</module>
    <module>target</module>
    <module>initiator</module>
    <module>daemon</module>
    <module>cli</module>
    <module>examples</module>
    <module>interop-tests</module>
    <module>benchmarks</module>
  </modules>

  <properties>
    <maven.compiler.release>25</maven.compiler.release>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
    <project.build.outputTimestamp>2026-12-25T00:00:00Z</project.build.outputTimestamp>
    <!-- A module that is not a library sets this, which keeps it out of a release. -->
    <maven.deploy.skip>false</maven.deploy.skip>
    <test.jvm.flags>--enable-native-access=ALL-UNNAMED -XX:+UseSerialGC</test.jvm.flags>
    <!-- For the quick profile. Short test runs use half the CPU time without the JVM's optimising compiler. -->
    <quick.jvm.flags>-XX:TieredStopAtLevel=1</quick.jvm.flags>
    <!-- A module with many slow test classes raises this. Its JVMs then take the classes in turn. -->
    <test.jvms>1</test.jvms>
    <excluded.test.tags>lab</excluded.test.tags>
    <errorprone.flags>-Xplugin:ErrorProne -XepExcludedPaths:.*/generated/.* -Xep:EnumOrdinal:OFF -Xep:ReferenceEquality:OFF -Xep:ThreadPriorityCheck:OFF -Xep:OperatorPrecedence:OFF</errorprone.flags>
  </properties>

  <dependencyManagement>
    <dependencies>
      <dependency>
        <groupId>org.junit</groupId>
        <artifactId>junit-bom</artifactId>
        <version>5.14.5</version>
        <type>pom</type>
        <scope>import</scope>
      </dependency>
    </dependencies>
  </dependencyManagement>

  <dependencies>
    <dependency>
      <groupId>org.jspecify</groupId>
      <artifactId>jspecify</artifactId>
      <version>1.0.0</version>
    </dependency>
    <dependency>
      <groupId>org.junit.jupiter</groupId>
      <artifactId>junit-jupiter</artifactId>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>net.jqwik</groupId>
      <artifactId>jqwik</artifactId>
      <version>1.9.3</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>org.assertj</groupId>
      <artifactId>assertj-core</artifactId>
      <version>3.27.7</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>org.awaitility</groupId>
      <artifactId>awaitility</artifactId>
      <version>4.3.0</version>
      <scope>test</scope>
    </dependency>
  </dependencies>

  <build>
    <!-- With Maven's default, "mvn clean" here would delete the module named target. -->
    <directory>${project.basedir}/build</directory>
    <pluginManagement>
      <plugins>
        <plugin>
          <artifactId>maven-clean-plugin</artifactId>
          <version>3.5.0</version>
        </plugin>
        <plugin>
          <artifactId>maven-resources-plugin</artifactId>
          <version>3.5.0</version>
        </plugin>
        <plugin>
          <artifactId>maven-jar-plugin</artifactId>
          <version>3.5.1</version>
        </plugin>
        <plugin>
          <artifactId>maven-install-plugin</artifactId>
          <version>3.2.0</version>
        </plugin>
        <plugin>
          <artifactId>maven-deploy-plugin</artifactId>
          <version>3.2.0</version>
        </plugin>
        <plugin>
          <artifactId>maven-dependency-plugin</artifactId>
          <version>3.11.0</version>
        </plugin>
        <plugin>
          <artifactId>maven-compiler-plugin</artifactId>
          <version>3.15.0</version>
          <configuration>
            <compilerArgs>
              <!-- Off: exports to modules that are built later, native calls, and resources held only to be closed. -->
              <arg>-Xlint:all,-module,-exports,-restricted,-try,-processing,-requires-automatic</arg>
            </compilerArgs>
          </configuration>
          <executions>
            <execution>
              <id>default-testCompile</id>
              <configuration>
                <useModulePath>false</useModulePath>
              </configuration>
            </execution>
          </executions>
        </plugin>
        <plugin>
          <artifactId>maven-surefire-plugin</artifactId>
          <version>3.5.6</version>
          <configuration>
            <useModulePath>false</useModulePath>
            <argLine>${test.jvm.flags}</argLine>
            <forkCount>${test.jvms}</forkCount>
            <excludedGroups>${excluded.test.tags}</excludedGroups>
            <properties>
              <configurationParameters>
                junit.jupiter.execution.timeout.default = 5m
                jqwik.database =
                jqwik.seeds.whenfixed = ALLOW
                jqwik.reporting.onlyfailures = true
              </configurationParameters>
            </properties>
          </configuration>
        </plugin>
      </plugins>
    </pluginManagement>
    <plugins>
      <plugin>
        <groupId>com.diffplug.spotless</groupId>
        <artifactId>spotless-maven-plugin</artifactId>
        <version>3.12.0</version>
        <configuration>
          <java>
            <excludes>
              <exclude>**/generated/**</exclude>
            </excludes>
            <palantirJavaFormat>
              <version>2.103.0</version>
            </palantirJavaFormat>
          </java>
        </configuration>
      </plugin>
    </plugins>
  </build>

  <profiles>
    <!-- Adds the tests that boot a Linux guest. The whole ./check turns it on. -->
    <profile>
      <id>lab</id>
      <properties>
        <excluded.test.tags />
      </properties>
    </profile>

    <!-- Also leaves out the tests that build packages, a new project or a Ceph cluster. The quick ./check turns it on. -->
    <profile>
      <id>quick</id>
      <properties>
        <excluded.test.tags>lab,slow</excluded.test.tags>
      </properties>
      <build>
        <plugins>
          <plugin>
            <artifactId>maven-surefire-plugin</artifactId>
            <configuration>
              <argLine>${test.jvm.flags} ${quick.jvm.flags}</argLine>
            </configuration>
          </plugin>
        </plugins>
      </build>
    </profile>

    <!-- The formatter and Error Prone on all code, and NullAway on the source. ./check turns it on. -->
    <profile>
      <id>lint</id>
      <build>
        <plugins>
          <plugin>
            <groupId>com.diffplug.spotless</groupId>
            <artifactId>spotless-maven-plugin</artifactId>
            <executions>
              <execution>
                <phase>validate</phase>
                <goals>
                  <goal>check</goal>
                </goals>
              </execution>
            </executions>
          </plugin>
          <plugin>
            <artifactId>maven-compiler-plugin</artifactId>
            <configuration>
              <failOnWarning>true</failOnWarning>
              <compilerArgs combine.children="append">
                <arg>-XDcompilePolicy=simple</arg>
                <arg>--should-stop=ifError=FLOW</arg>
              </compilerArgs>
              <annotationProcessorPaths>
                <path>
                  <groupId>com.google.errorprone</groupId>
                  <artifactId>error_prone_core</artifactId>
                  <version>2.54.0</version>
                </path>
                <path>
                  <groupId>com.uber.nullaway</groupId>
                  <artifactId>nullaway</artifactId>
                  <version>0.14.4</version>
                </path>
              </annotationProcessorPaths>
            </configuration>
            <executions>
              <execution>
                <id>default-compile</id>
                <configuration>
                  <compilerArgs combine.children="append">
                    <arg>${errorprone.flags} -Xep:NullAway:ERROR -XepOpt:NullAway:AnnotatedPackages=io.nvmf4j -XepOpt:NullAway:JSpecifyMode=true</arg>
                  </compilerArgs>
                </configuration>
              </execution>
              <execution>
                <id>default-testCompile</id>
                <configuration>
                  <compilerArgs combine.children="append">
                    <arg>${errorprone.flags} -Xep:NullAway:OFF</arg>
                  </compilerArgs>
                </configuration>
              </execution>
            </executions>
          </plugin>
        </plugins>
      </build>
    </profile>

    <!-- Sources, Javadoc and self-contained POMs for the libraries. A profile, so that other builds pay nothing for it. -->
    <profile>
      <id>release</id>
      <build>
        <plugins>
          <plugin>
            <artifactId>maven-enforcer-plugin</artifactId>
            <version>3.6.3</version>
            <executions>
              <execution>
                <goals>
                  <goal>enforce</goal>
                </goals>
                <configuration>
                  <rules>
                    <requireProperty>
                      <property>release.url</property>
                      <message>Give the project's web page with -Drelease.url=URL</message>
                    </requireProperty>
                    <requireProperty>
                      <property>release.git</property>
                      <message>Give the URL that clones the project with -Drelease.git=URL</message>
                    </requireProperty>
                    <requireProperty>
                      <property>release.developer</property>
                      <message>Say who publishes the release with -Drelease.developer=NAME</message>
                    </requireProperty>
                  </rules>
                </configuration>
              </execution>
            </executions>
          </plugin>
          <plugin>
            <groupId>org.codehaus.mojo</groupId>
            <artifactId>flatten-maven-plugin</artifactId>
            <version>1.7.3</version>
            <executions>
              <execution>
                <phase>process-resources</phase>
                <goals>
                  <goal>flatten</goal>
                </goals>
                <configuration>
                  <flattenMode>ossrh</flattenMode>
                  <updatePomFile>true</updatePomFile>
                </configuration>
              </execution>
            </executions>
          </plugin>
          <plugin>
            <artifactId>maven-source-plugin</artifactId>
            <version>3.4.0</version>
            <executions>
              <execution>
                <goals>
                  <goal>jar-no-fork</goal>
                </goals>
                <configuration>
                  <skipSource>${maven.deploy.skip}</skipSource>
                </configuration>
              </execution>
            </executions>
          </plugin>
          <plugin>
            <artifactId>maven-javadoc-plugin</artifactId>
            <version>3.12.0</version>
            <executions>
              <execution>
                <goals>
                  <goal>jar</goal>
                </goals>
                <configuration>
                  <skip>${maven.deploy.skip}</skip>
                  <doclint>all,-missing</doclint>
                  <quiet>true</quiet>
                  <!-- The default credits an organization, which the POM does not name. -->
                  <bottom>nvmf4j ${project.version}, under the Apache License 2.0</bottom>
                  <additionalOptions>--no-fonts</additionalOptions>
                  <additionalJOption>-J-XX:TieredStopAtLevel=1</additionalJOption>
                </configuration>
              </execution>
            </executions>
          </plugin>
        </plugins>
      </build>
    </profile>

    <!-- Compares the exported packages with earlier jars. scripts/compatibility builds those, and turns it on. -->
    <profile>
      <id>compatibility</id>
      <build>
        <plugins>
          <plugin>
            <groupId>com.github.siom79.japicmp</groupId>
            <artifactId>japicmp-maven-plugin</artifactId>
            <version>0.27.0</version>
            <executions>
              <execution>
                <goals>
                  <goal>cmp</goal>
                </goals>
                <configuration>
                  <oldVersion>
                    <file>
                      <path>${earlier.jars}/${project.artifactId}.jar</path>
                    </file>
                  </oldVersion>
                  <parameter>
                    <includes>
                      <include>io.nvmf4j.backends</include>
                      <include>io.nvmf4j.initiator</include>
                      <include>io.nvmf4j.target</include>
                    </includes>
                    <includeExclusively>true</includeExclusively>
                    <onlyModified>true</onlyModified>
                    <breakBuildOnBinaryIncompatibleModifications>true</breakBuildOnBinaryIncompatibleModifications>
                    <breakBuildOnSourceIncompatibleModifications>true</breakBuildOnSourceIncompatibleModifications>
                    <!-- A sealed interface may grow, which japicmp does not know. api/java.txt guards the others. -->
                    <overrideCompatibilityChangeParameters>
                      <overrideCompatibilityChangeParameter>
                        <compatibilityChange>METHOD_ADDED_TO_INTERFACE</compatibilityChange>
                        <binaryCompatible>true</binaryCompatible>
                        <sourceCompatible>true</sourceCompatible>
                        <semanticVersionLevel>MINOR</semanticVersionLevel>
                      </overrideCompatibilityChangeParameter>
                    </overrideCompatibilityChangeParameters>
                  </parameter>
                </configuration>
              </execution>
            </executions>
          </plugin>
        </plugins>
      </build>
    </profile>

    <!-- Signs a release with the default GnuPG key. -->
    <profile>
      <id>sign</id>
      <build>
        <plugins>
          <plugin>
            <artifactId>maven-gpg-plugin</artifactId>
            <version>3.2.8</version>
            <executions>
              <execution>
                <goals>
                  <goal>sign</goal>
                </goals>
                <configuration>
                  <skip>${maven.deploy.skip}</skip>
                </configuration>
              </execution>
            </executions>
          </plugin>
        </plugins>
      </build>
    </profile>
  </profiles>
</project>
